// The Tape view: the values that the forward sweep saves, until the reverse sweep has used them.

const MAX_TAPE_ROWS = 40;

// For each position, the steps whose values are on the tape, oldest first.
function tapeHistory() {
  const saving = state.steps.filter((step) => step.saves);
  const lastUse = state.walk === "pull" ? "pulled" : "index";
  let count = 0;
  return state.steps.map((step) => {
    count += Boolean(step.saves);
    if (step.role === "result") return [];
    if (!step.backwards) return saving.slice(0, count);
    const undone = step.undoes?.[0] ?? Infinity;
    return saving.filter(({ saves }) => saves[lastUse] <= undone);
  });
}

const tapeSize = (held) => held.reduce((sum, { saves }) => sum + saves.size, 0);

function tapeChart(sizes) {
  const top = Math.max(...sizes, 1);
  const outline = (last) =>
    [
      "0,1",
      ...sizes
        .slice(0, last + 1)
        .flatMap((size, k) => [k, k + 1].map((x) => `${x},${1 - size / top}`)),
      `${last + 1},1`,
    ].join(" ");
  const box = {
    class: "chart",
    viewBox: `0 0 ${sizes.length} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "The size of the tape at each step",
  };
  const area = (kind, last) => svgElement("polygon", { class: kind, points: outline(last) });
  return svgElement("svg", box, area("later", sizes.length - 1), area("so-far", state.position));
}

function tapeView() {
  if (state.walk === "forward")
    return [note("Forward mode needs no tape: it uses each partial at once, and then forgets it.")];
  const history = tapeHistory();
  const [sizes, step] = [history.map(tapeSize), current()];
  const held = history[state.position];
  const isInUse = (other) =>
    other === step ||
    (step.undoes &&
      (state.walk === "push"
        ? other.saves.index === step.undoes[0]
        : step.links.some((key) => key.startsWith(`e${other.saves.index}-`))));
  const row = (other) =>
    make("li", isInUse(other) ? "lit" : "", other === step && isAsking() ? "?" : other.saves.text);
  const older = held.length > MAX_TAPE_ROWS && make("li", "", "…");
  const stack = make("ul", "tape", ...held.slice(-MAX_TAPE_ROWS).reverse().map(row), older);
  const size = make(
    "h3",
    "",
    `${sizes[state.position].toLocaleString("en")} on the tape now, and ${Math.max(...sizes).toLocaleString("en")} at most`,
  );
  const why = note(
    "Each step saves the values that its partials read. The reverse sweep takes them off again, newest first. The generated code keeps fewer, as it computes the cheap ones again.",
  );
  return [make("div", "halves", make("div", "", size, tapeChart(sizes), why), stack)];
}
