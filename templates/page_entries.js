// The Arrays view: a step's operands, its result, and the arithmetic of one entry of that.
// s2s/teach/entries.py describes the terms.

const MAX_WRITTEN = 8;
const MAX_SUMMANDS = 5000;
let chosenEntry = { step: null, flat: 0 };

// The products that a term adds up for one entry. Each is a list of texts and { operand, index }.
function summands(term, index, working) {
  const shapeOf = (figure) => point().arrays[figure.array].shape;
  if (term.table) {
    const row = term.table[flatten(index, shapeOf(working.result))] ?? [];
    const read = (flat) => ({
      operand: term.operand,
      index: unflatten(flat, shapeOf(working.operands[term.operand])),
    });
    return row.map(([flat, weight]) => [
      read(flat),
      weight === 1 ? "" : ` * ${weight < 0 ? `(${weight})` : weight}`,
    ]);
  }
  const [letters, sizes] = [Object.keys(term.sums), Object.values(term.sums)];
  return Array.from({ length: Math.min(product(sizes), MAX_SUMMANDS) }, (_, flat) => {
    const summed = unflatten(flat, sizes);
    const valueOf = (letter) =>
      letter === "_"
        ? 0
        : letters.includes(letter)
          ? summed[letters.indexOf(letter)]
          : index[term.out.indexOf(letter)];
    return term.parts.map((part) =>
      typeof part === "string" ? part : { operand: part.operand, index: [...part.at].map(valueOf) },
    );
  });
}

// The arithmetic in names and in numbers, and for each operand the entries that it reads.
function arithmeticOf(working, index) {
  const all = working.terms.flatMap((term) => summands(term, index, working));
  const count = working.terms.reduce(
    (n, term) =>
      n + (term.table ? summands(term, index, working).length : product(Object.values(term.sums))),
    0,
  );
  const arrayOf = (read) => point().arrays[working.operands[read.operand].array];
  const marked = working.operands.map(() => new Set());
  for (const read of all.flat().filter((part) => part.index))
    marked[read.operand].add(positionOf(arrayOf(read), read.index));
  marked.forEach((positions) => positions.delete(undefined));
  const name = (read) => entryName(working.operands[read.operand].name, read.index);
  const number = (read) => {
    const x = arrayOf(read).entries[positionOf(arrayOf(read), read.index)];
    return x === undefined ? name(read) : x < 0 ? `(${numberText(x)})` : numberText(x);
  };
  const written = (text) => {
    const shown = count > MAX_WRITTEN ? all.slice(0, 3) : all;
    const sum = shown
      .map((parts) => parts.map((part) => (part.index ? text(part) : part)).join(""))
      .join(" + ");
    return (sum || "0") + (count > shown.length ? ` + … (${count} terms)` : "");
  };
  return { marked, lines: working.terms.length ? [written(name), written(number)] : [] };
}

function workingView(step) {
  const { operands, result, value } = step.working;
  const given = (marked) => operands.map((figure, k) => arrayFigure(figure, marked[k]));
  const arrow = operands.length > 0 && make("span", "arrow", "→");
  if (isAsking())
    return [make("div", "figures", ...given([]), arrow, make("b", "", `${result.name} = ?`))];
  if (chosenEntry.step !== step.id) chosenEntry = { step: step.id, flat: 0 };
  const array = point().arrays[result.array];
  if (!array.entries.length) return [note(`${result.name} is empty.`)];
  const flat = Math.min(chosenEntry.flat, array.entries.length - 1);
  const index = indexOfHeld(array, flat);
  const { marked, lines } = arithmeticOf(step.working, index);
  const choose = (other) => {
    chosenEntry.flat = other;
    showView();
  };
  const sides = [...new Set([...lines, numberText(array.entries[flat])])].map((text) =>
    make("span", "", `= ${text}`),
  );
  const sum = make("p", "arithmetic", make("b", "", entryName(result.name, index)), ...sides);
  const answer = arrayFigure(result, new Set([flat]), choose);
  answer.classList.add("answer");
  answer
    .querySelector("figcaption")
    .append(array.entries.length > 1 ? make("i", "", "click an entry") : "");
  const beside =
    value && make("div", "beside", arrayFigure({ ...value, name: `value of ${value.name}` }));
  return [sum, make("div", "figures", ...given(marked), arrow, answer, beside)];
}

function arraysView() {
  const step = current();
  if (step.working) return workingView(step);
  const results =
    step.role === "result" ? walk().results.filter((result) => "array" in result) : [];
  if (results.length)
    return [make("div", "figures", ...results.map((result) => arrayFigure(result)))];
  return [
    note(
      "A step with arrays shows them here: its operands, its result, and how any entry is computed.",
    ),
  ];
}
