// The Inputs view, which only a served page has. s2s/teach/server.py describes the requests.

const typed = { rate: "0.1", steps: "1", trip: "", numbers: {}, message: "", busy: false };

// Asks for new data for the current point. If that fails, the page stays as it is.
async function request(asked) {
  if (typed.busy) return false;
  const number = state.point;
  let data;
  Object.assign(typed, { busy: true, message: "" });
  showView();
  try {
    const body = JSON.stringify({ point: number, ...asked });
    data = await (await fetch("point", { method: "POST", body })).json();
  } catch {
    data = { message: "s2s does not answer. Is the command still running?" };
  }
  Object.assign(typed, { busy: false, message: data.message ?? "" });
  if (data.message) {
    state.view = "Inputs";
    show();
    return false;
  }
  typed.numbers = {};
  change(() => (lesson.points[number] = data));
  return true;
}

async function fetchTrip(trip) {
  if (!(await request({ trip }))) return;
  const key = Object.keys(point().scenes).find((scene) => scene.endsWith(`p${Number(trip)}`));
  if (!key) return;
  for (let fold = foldAround(key); fold; fold = foldAround(point().folds[fold].scene))
    state.open.add(fold);
  enterScene([key]);
}

function numberInput(label, value, keep) {
  const input = Object.assign(make("input", ""), {
    value,
    ariaLabel: label,
    autocomplete: "off",
    spellcheck: false,
  });
  input.addEventListener("input", () => keep(input.value));
  return input;
}

// Only the entries that were changed are rounded as they are shown.
function fieldOf({ name, shape, entries }) {
  const inputs = entries.map((x, k) =>
    numberInput(
      entryName(name, unflatten(k, shape)),
      typeof typed.numbers[name]?.[k] === "string"
        ? typed.numbers[name][k]
        : numberText(x, Number.isInteger(x) ? 16 : 6),
      (text) => {
        (typed.numbers[name] ??= [...entries])[k] = text;
      },
    ),
  );
  const grid = make("div", "grid", ...inputs);
  grid.style.setProperty("--columns", Math.min(shape.at(-1) ?? 1, NARROW.matches ? 4 : 8));
  return make("div", "field", make("b", "", name), grid);
}

function formOf(title, send, ...children) {
  const submit = Object.assign(make("button", "", title), { ariaDisabled: typed.busy });
  const form = make("form", "", submit, ...children);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  return form;
}

function inputsView() {
  const { fields, descends, history } = point().form;
  const setting = (name) =>
    make(
      "label",
      "",
      `${name} `,
      numberInput(name, typed[name], (text) => (typed[name] = text)),
    );
  const descend = () => request({ numbers: typed.numbers, rate: typed.rate, steps: typed.steps });
  const values = history.length > 6 ? [history[0], "…", ...history.slice(-4)] : history;
  const progress =
    history.length > 0 && make("b", "history", `${walk().results[0].name}: ${values.join(" → ")}`);
  const leftOut = Object.values(point().folds).some((fold) => !fold.parts.length);
  const message = Object.assign(make("p", "message", typed.busy ? "Working…" : typed.message), {
    role: "alert",
  });
  return [
    message,
    descends && formOf("Descend", descend, setting("rate"), setting("steps"), progress),
    formOf("Apply", () => request({ numbers: typed.numbers }), ...fields.map(fieldOf)),
    leftOut && formOf("Show", () => fetchTrip(typed.trip), setting("trip")),
  ];
}
