// Fit: the same graph with names only, pressed together until it fits. The text keeps its size.

const CHIP = { height: 22, character: 7.9, padding: 8, gap: 9, maxCharacters: 9 };

function chipOf(box) {
  const { x, y, width, height } = box.querySelector("rect").getBBox();
  const whole = box.matches(".fold") ? "⋯" : box.querySelector(".name").textContent;
  const name =
    whole.length > CHIP.maxCharacters ? `${whole.slice(0, CHIP.maxCharacters - 1)}…` : whole;
  return {
    box,
    name,
    x: x + width / 2,
    y: y + height / 2,
    width: name.length * CHIP.character + CHIP.padding,
  };
}

// Gives each chip a column and a row, in the order of the full drawing.
function placeChips(chips, room) {
  const xs = [...new Set(chips.map((chip) => Math.round(chip.x)))].sort((a, b) => a - b);
  const columns = xs.map((x) =>
    chips.filter((chip) => Math.round(chip.x) === x).sort((a, b) => a.y - b.y),
  );
  const widths = columns.map((column) => Math.max(...column.map((chip) => chip.width)) + CHIP.gap);
  const total = widths.reduce((a, b) => a + b);
  // Where the columns are too many for one band, they go on in another below it.
  const bands = [[]];
  const limit = Math.min(room.width, total / Math.ceil(total / room.width) + Math.max(...widths));
  let used = 0;
  widths.forEach((width, k) => {
    if (used && used + width > limit) {
      bands.push([]);
      used = 0;
    }
    bands.at(-1).push(k);
    used += width;
  });
  const ys = chips.map((chip) => chip.y);
  const [low, range] = [Math.min(...ys), Math.max(...ys) - Math.min(...ys)];
  const pitch = CHIP.height + 4;
  let top = 0;
  for (const band of bands) {
    const height = Math.max(
      room.height / bands.length,
      pitch * Math.max(...band.map((k) => columns[k].length)),
    );
    const stretch = room.width / band.reduce((sum, k) => sum + widths[k], 0);
    let left = 0;
    for (const k of band) {
      let free = top + pitch / 2;
      columns[k].forEach((chip, row, column) => {
        const wanted = top + pitch / 2 + (range ? (chip.y - low) / range : 0.5) * (height - pitch);
        const latest = top + height + pitch / 2 - (column.length - row) * pitch;
        Object.assign(chip, {
          x: (left + widths[k] / 2) * stretch,
          y: Math.min(Math.max(wanted, free), latest),
        });
        free = chip.y + pitch;
      });
      left += widths[k];
    }
    top += height;
  }
  return top;
}

function drawChip({ box, name, x, y, width }) {
  const rectangle = { x: x - width / 2, y: y - CHIP.height / 2, width, height: CHIP.height, rx: 6 };
  const text = svgElement("text", { class: "name", x, y: y + 4.5 }, name);
  box.replaceChildren(box.querySelector("title"), svgElement("rect", rectangle), text);
}

function drawWire(edge, from, to) {
  const [x1, x2] = [from.x + from.width / 2, to.x - to.width / 2];
  const bend = Math.max((x2 - x1) / 2, 12);
  const path = `M${x1},${from.y} C${x1 + bend},${from.y} ${x2 - bend},${to.y} ${x2},${to.y}`;
  const head = (kind, x, y, back) =>
    svgElement("polygon", { class: kind, points: `${x},${y} ${back},${y - 3} ${back},${y + 3}` });
  const heads = [head("head", x2, to.y, x2 - 6), head("tail", x1, from.y, x1 + 6)];
  edge.replaceChildren(edge.querySelector("title"), svgElement("path", { d: path }), ...heads);
}

function fitGraph(room) {
  const chips = [...graph().querySelectorAll(".node")].map(chipOf);
  const height = placeChips(chips, room);
  chips.forEach(drawChip);
  for (const edge of graph().querySelectorAll(".edge")) {
    drawWire(
      edge,
      ...edge.dataset.ends.split(" ").map((key) => chips.find((chip) => chip.box.id === key)),
    );
  }
  graph().classList.add("fitted");
  graph().setAttribute("viewBox", `0 0 ${room.width} ${height}`);
  Object.assign(graph().style, { width: `${room.width}px`, height: `${height}px` });
}
