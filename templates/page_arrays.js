// Draws an array: a small one as a matrix, and a large one as a heat map.

const MAX_MATRIX = { rows: 8, columns: 6, vector: 10 };
const HEAT_MAP_SIZE = 130;
const POSITIVE = "224, 110, 40";
const NEGATIVE = "50, 120, 230";

const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const flatten = (index, shape) => index.reduce((flat, k, axis) => flat * shape[axis] + k, 0);
const shapeText = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
const entryName = (name, index) =>
  index.length
    ? `${/\W/.test(name.replace(/[₀-₉]/g, "")) ? `(${name})` : name}[${index.join(", ")}]`
    : name;
const numberText = (x, digits = 4) =>
  typeof x === "number" && Math.abs(x) < 1e-4 && x
    ? x.toExponential(digits - 2)
    : typeof x === "number"
      ? String(+x.toPrecision(digits))
      : x;

function unflatten(flat, shape) {
  return shape.map((size, axis) => Math.floor(flat / product(shape.slice(axis + 1))) % size);
}

// The page may hold only every so many entries along each axis.
const heldShape = ({ shape, strides }) =>
  shape.map((size, axis) => Math.ceil(size / strides[axis]));
const indexOfHeld = (array, flat) =>
  unflatten(flat, heldShape(array)).map((k, axis) => k * array.strides[axis]);

function positionOf(array, index) {
  const held = index.map((k, axis) => k / array.strides[axis]);
  return held.every(Number.isInteger) ? flatten(held, heldShape(array)) : undefined;
}

// Leading axes are stacked into the rows.
function gridOf(array) {
  const shape = heldShape(array);
  const finite = array.entries.filter((x) => typeof x === "number");
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const tint = (x, strength) =>
    typeof x === "number"
      ? `rgba(${x > 0 ? POSITIVE : NEGATIVE}, ${(strength * Math.abs(x)) / (Math.max(-low, high) || 1)})`
      : "gray";
  return { rows: product(shape.slice(0, -1)), columns: shape.at(-1) ?? 1, low, high, tint };
}

function matrixOf(array, { rows, columns, tint }, marked, choose) {
  const cell = (flat) => {
    const element = make(
      "td",
      marked.has(flat) ? "marked" : "",
      numberText(array.entries[flat], 3),
    );
    element.style.background = tint(array.entries[flat], 0.4);
    element.title = `[${indexOfHeld(array, flat).join(", ")}] = ${array.entries[flat]}`;
    return choose ? choosable(element, () => choose(flat)) : element;
  };
  // A vector of more than a few entries stands upright, to leave room beside it.
  const [height, width] = array.shape.length === 1 && columns > 3 ? [columns, 1] : [rows, columns];
  const row = (_, r) =>
    make("tr", "", ...Array.from({ length: width }, (_, c) => cell(r * width + c)));
  return make("table", "entries", ...Array.from({ length: height }, row));
}

function heatMapOf(array, { rows, columns, tint }, marked, choose) {
  const canvas = make("canvas", choose ? "heat choosable" : "heat");
  const cell = Math.max(
    2,
    Math.min(14, Math.floor(HEAT_MAP_SIZE / rows), Math.floor((2 * HEAT_MAP_SIZE) / columns)),
  );
  const tall = rows === 1 ? 22 : cell;
  Object.assign(canvas, {
    width: columns * cell,
    height: rows * tall,
    role: "img",
    ariaLabel: "Heat map",
  });
  const pen = canvas.getContext("2d");
  const square = (flat) => [(flat % columns) * cell, Math.floor(flat / columns) * tall, cell, tall];
  array.entries.forEach((x, flat) => {
    pen.fillStyle = tint(x, 1);
    pen.fillRect(...square(flat));
  });
  pen.strokeStyle = getComputedStyle(document.body).color;
  marked.forEach((flat) => pen.strokeRect(...square(flat)));
  const under = ({ offsetX, offsetY }) => {
    const along = (offset, length, count) =>
      Math.max(0, Math.min(Math.floor((offset / length) * count), count - 1));
    return (
      along(offsetY, canvas.clientHeight, rows) * columns +
      along(offsetX, canvas.clientWidth, columns)
    );
  };
  canvas.addEventListener("pointermove", (event) => {
    canvas.title = `[${indexOfHeld(array, under(event)).join(", ")}] = ${array.entries[under(event)]}`;
  });
  if (choose) canvas.addEventListener("click", (event) => choose(under(event)));
  return canvas;
}

function scaleOf(array, { low, high, tint }) {
  const bar = make("span", "scale");
  const zero = low < 0 && high > 0 ? `, transparent ${(100 * low) / (low - high)}%` : "";
  bar.style.background = `linear-gradient(to right, ${tint(low, 1)}${zero}, ${tint(high, 1)})`;
  const sampled =
    array.strides.some((k) => k > 1) && make("div", "", `in steps of ${array.strides.join(" × ")}`);
  return make("div", "note", numberText(low, 3), bar, numberText(high, 3), sampled);
}

// `marked` has positions among the held entries. With `choose`, an entry can be clicked.
function arrayFigure({ name, array: key }, marked = new Set(), choose = null) {
  const array = point().arrays[key];
  const grid = gridOf(array);
  const maxColumns = array.shape.length === 1 ? MAX_MATRIX.vector : MAX_MATRIX.columns;
  const small =
    grid.rows <= MAX_MATRIX.rows &&
    grid.columns <= maxColumns &&
    array.strides.every((k) => k === 1);
  const caption = make(
    "figcaption",
    "",
    make("b", "", name),
    array.shape.length ? ` ${shapeText(array.shape)}` : "",
  );
  const body = small
    ? [matrixOf(array, grid, marked, choose)]
    : [heatMapOf(array, grid, marked, choose), scaleOf(array, grid)];
  return make("figure", "array", caption, ...body);
}
