// The card that tells the current step.

// The meaning of each sign or word in a text that a student may not know.
const meaningsIn = (text) =>
  Object.keys(lesson.terms)
    .filter((term) => text.includes(term))
    .map((term) => lesson.terms[term]);

function resultLines() {
  const [, ...others] = walk().results;
  return others.map(({ text, check }) =>
    make("span", "result", make("b", "", text), make("small", "", check)),
  );
}

function numbersOf(step) {
  if (step.role === "result") return resultLines();
  if (isAsking()) return [make("span", "", step.role === "decision" ? "True or False?" : "= ?")];
  const opener = step.fold && canOpen(step.fold) && button("Open", () => openFold(step.fold));
  const [, arithmetic, outcome] = step.texts;
  return [
    arithmetic && !step.working && make("span", "", arithmetic),
    outcome && make("b", "", outcome),
    opener,
  ].filter(Boolean);
}

function remarkOf(step) {
  if (step.role === "start") return "Or use the arrow keys. The space bar plays and pauses.";
  if (step.role === "result") return walk().remarks.join(" ");
  if (isAsking()) return "Work it out from the graph, and then press Reveal.";
  const fold = step.role === "fold" && point().folds[step.fold];
  if (!fold) return step.remark ?? "";
  if (fold.parts.length) return "Open it to go through them one at a time.";
  const way = point().form
    ? "Open fetches the first, and Inputs any other."
    : `Add --trip ${fold.first} to the command to see the first.`;
  return `These are left out to keep the page small, but every total includes them. ${way}`;
}

function showCard(step) {
  document.body.classList.toggle("derived", isDerived(step));
  byId("now").dataset.role = step.role;
  byId("chapter").textContent = step.chapter;
  byId("place").textContent = [step.place, step.branch].filter(Boolean).join(" · ");
  byId("legend").textContent = isDerived(step) || state.walk === "forward" ? step.legend : "";
  byId("statement").textContent = step.texts[0];
  refill(byId("numbers"), numbersOf(step));
  byId("remark").textContent = remarkOf(step);
  byId("meanings").textContent = meaningsIn(`${step.texts[0]} ${remarkOf(step)}`).join(" ");
  byId("now").scrollTo(0, 0);
}
