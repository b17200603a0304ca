// The tabs below the card, and the Steps, Paths and Cost views.

const NARROW = matchMedia("(max-width: 820px)");

function choosableRow(texts, choose) {
  return choosable(make("tr", "", ...texts.map((text) => make("td", "", text))), choose);
}

function headingRow(text, kind) {
  const cell = make("th", kind, text);
  cell.colSpan = 3;
  return make("tr", "", cell);
}

function stepsView() {
  const known = state.predict ? answeredSteps().length : Infinity;
  const rows = state.steps.slice(1, -1).flatMap((step, k) => {
    const [before, position] = [state.steps[k], k + 1];
    const row = choosableRow(position < known ? step.texts : [step.texts[0], "?"], () =>
      jump(position),
    );
    row.className = position === state.position ? "lit" : position > state.position ? "ahead" : "";
    const place = step.place && step.place !== before.place && headingRow(step.place, "place");
    if (state.predict && position > state.position) return [];
    return [step.chapter !== before.chapter && headingRow(step.chapter), place, row].filter(
      Boolean,
    );
  });
  const results = walk().results.map(({ text, check }) =>
    make("p", "total", text, make("small", "", check)),
  );
  const ending = [make("h3", "", "Result"), ...results, ...walk().remarks.map(note)];
  const result = make("div", state.position === lastPosition() ? "lit" : "", ...ending);
  return [
    make("table", "rows", ...rows),
    finalAnswer("") ? note("The later steps are hidden.") : result,
  ];
}

// Lights some edges in place of the step's. On a narrow screen, that brings up the graph.
function mark(marks) {
  state.marks = marks;
  show();
}

function pathsView() {
  const pathRow = ({ texts: [route, factors, value], links }) => {
    const row = choosableRow([route, factors, finalAnswer(value)], () => mark({ links }));
    row.classList.toggle("lit", state.marks?.links === links);
    return row;
  };
  const groups = point().paths.flatMap(({ title, listed, omitted, total }) => [
    make("h3", "", title),
    make("table", "rows", ...listed.map(pathRow)),
    omitted && note(omitted),
    make("p", "total", finalAnswer("") ? `${total.split(" = ")[0]} = ?` : total),
  ]);
  return [
    note("Multiply the partials along each path, and add the paths. Choose one to light it."),
    ...groups,
  ];
}

function costView() {
  const { modes, advice } = point().cost;
  const largest = Math.max(...modes.map((mode) => mode.size), 1);
  const cells = modes.flatMap(({ mode, size, text, detail, paid }) => {
    const bar = make("div", `bar ${mode}`);
    bar.style.width = `${(100 * size) / largest}%`;
    const labels = Object.fromEntries(
      Object.entries(paid).map(([key, times]) => [key, `×${times}`]),
    );
    const marker = button(
      `Mark ${mode}`,
      () => mark({ links: Object.keys(paid), labels, kind: mode }),
      state.marks?.kind === mode,
    );
    return [marker, bar, make("span", "", text, make("span", "note", ` in ${detail}`))];
  });
  const how =
    "A sweep multiplies once on each active edge, except those at its seed. Mark a mode to see on which edges it pays, and how often.";
  return [make("div", "bars", ...cells), make("h3", "", advice), note(how)];
}

// Those that the current point and screen have. The first is the default.
function views() {
  const arrays = point().arrays.length > 0 && { Arrays: arraysView };
  const always = {
    Steps: stepsView,
    Tape: tapeView,
    Paths: pathsView,
    Cost: costView,
    Matrices: matricesView,
  };
  return {
    ...(NARROW.matches && { Graph: () => [] }),
    ...arrays,
    ...always,
    ...(point().form && { Inputs: inputsView }),
  };
}

const currentView = () =>
  Object.hasOwn(views(), state.view) ? state.view : Object.keys(views())[0];

function showView() {
  const [name, panel] = [currentView(), byId("view")];
  const choose = (other) => () => {
    Object.assign(state, { view: other, marks: null });
    panel.scrollTo(0, 0);
    show();
  };
  refill(
    byId("tabs"),
    Object.keys(views()).map((other) => button(other, choose(other), other === name)),
  );
  document.body.dataset.view = name;
  document.body.classList.toggle("marking", Boolean(state.marks));
  refill(panel, views()[name]().filter(Boolean));
  if (["Paths", "Matrices"].includes(name))
    panel.append(...meaningsIn(panel.textContent).map(note));
  if (name === "Steps") reveal(panel, [panel.querySelector(".lit")]);
}
