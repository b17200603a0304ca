// The Matrices view: the Jacobians, multiplied out one at a time from either end.

let multiplied = { mode: "reverse", count: 1 }; // how many Jacobians the product has so far

function matrixFigure({ name, caption, columns, rows }, shown = (text) => text) {
  const cells = (tag, texts) => texts.map((text) => make(tag, "", text));
  const body = rows.map(([label, entries]) =>
    make("tr", "", make("th", "", label), ...cells("td", entries.map(shown))),
  );
  const table =
    rows.length > 0 &&
    make("table", "matrix", make("tr", "", ...cells("th", ["", ...columns])), ...body);
  return make("figure", "", table, make("figcaption", "", make("b", "", name), " ", caption));
}

function multiplyButtons() {
  const { factors } = point().matrices;
  const onward = (mode, title) => {
    const going = multiplied.mode === mode;
    const element = button(title, () => {
      multiplied = { mode, count: Math.min(going ? multiplied.count + 1 : 2, factors.length) };
      showView();
    });
    element.disabled = !point().matrices[mode] || (going && multiplied.count >= factors.length);
    return element;
  };
  const restart = button("Start again", () => {
    multiplied.count = 1;
    showView();
  });
  return make(
    "div",
    "choice",
    onward("reverse", "Multiply from the left (reverse)"),
    onward("forward", "Multiply from the right (forward)"),
    restart,
  );
}

// The names of all the factors, with those that are multiplied already marked.
function chainOf(factors, { mode, count }) {
  const isDone = (k) => count > 1 && (mode === "reverse" ? k < count : k >= factors.length - count);
  const names = [...factors]
    .reverse()
    .map(({ name }, k) => make("span", isDone(k) ? `done ${mode}` : "", name));
  return make("p", "chain", ...names);
}

function matricesView() {
  const { factors, product: whole } = point().matrices;
  const products = point().matrices[multiplied.mode] ?? [];
  const count = Math.min(multiplied.count, products.length);
  const withoutValue = (text) => text.replace(/ = .*/, (value) => (finalAnswer("") ? "" : value));
  const factor = (matrix) => matrixFigure(matrix, withoutValue);
  const answer = (matrix) => matrixFigure(matrix, finalAnswer);
  let figures = [answer(whole), "=", ...[...factors].reverse().map(factor)];
  if (count > 1) {
    const [before, after] = products.slice(count - 2, count).map(answer);
    figures =
      multiplied.mode === "reverse"
        ? [before, "×", factor(factors.at(-count))]
        : [factor(factors[count - 1]), "×", before];
    figures.push("=", after);
  }
  const bar = make(
    "div",
    "multiply",
    chainOf(factors, { ...multiplied, count }),
    multiplyButtons(),
  );
  return [bar, make("div", "product", ...figures), note(whole.note)];
}
