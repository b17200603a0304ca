// The drawing of the current scene, and the folds that lead from one scene to another.

const SMALLEST_SCALE = 0.95;
const LARGEST_SCALE = 1.5;
let drawn = null; // the scene in the panel

const graph = () => byId("graph").querySelector("svg");
const graphParts = () => byId("graph").querySelectorAll(".node, .edge");
const shownScene = () => (state.marks && !state.marks.labels ? "all" : current().scene);

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function drawGraph() {
  const panel = byId("graph");
  drawn = point().scenes[shownScene()];
  panel.innerHTML = drawn.svg; // s2s wrote this markup, and escaped the text in it
  if (!graph()) return panel.append(note("Nothing that is differentiated happens here."));
  byId("key-box").hidden = !graph().textContent.includes("□");
  for (const box of panel.querySelectorAll(".fold:not(.earlier)")) {
    if (!canOpen(box.id)) box.querySelector(".action").textContent = "left out";
  }
  const { width, height } = graph().viewBox.baseVal;
  const room = { width: panel.offsetWidth - 4, height: panel.offsetHeight - 4 };
  if (!panel.offsetWidth) return;
  const fitting = Math.min(room.width / width, room.height / height, LARGEST_SCALE);
  byId("zoom").hidden = fitting >= SMALLEST_SCALE;
  if (state.fit && fitting < SMALLEST_SCALE) return fitGraph(room);
  const scale = Math.max(fitting, SMALLEST_SCALE);
  Object.assign(graph().style, { width: `${width * scale}px`, height: `${height * scale}px` });
}

// Replays the steps so far, so that going back needs no undoing.
function fillGraph() {
  const reached = new Set();
  let derivatives = {};
  let chapter = null;
  for (const step of answeredSteps()) {
    if (step.role !== "result" && step.number !== chapter) derivatives = {};
    chapter = step.number;
    if (!isDerived(step)) [step.item, ...step.links].forEach((key) => reached.add(key));
    if (step.derivative) derivatives[step.item] = step.derivative;
  }
  const finished =
    current().backwards || current().role === "result" || (state.marks && !state.predict);
  for (const part of graphParts()) {
    part.classList.toggle(
      "waiting",
      !finished && !reached.has(part.id) && !part.matches(".earlier"),
    );
    const row = part.querySelector(".derivative");
    if (row) row.textContent = derivatives[part.id] ?? "";
  }
}

// Writes a small label on each of some edges, such as "×2".
function labelEdges(labels) {
  byId("graph")
    .querySelectorAll(".badge")
    .forEach((badge) => badge.remove());
  for (const edge of byId("graph").querySelectorAll(".edge")) {
    if (!labels[edge.id]) continue;
    const { x, y, width } = (edge.querySelector("rect") ?? edge).getBBox();
    edge.append(
      svgElement("text", { class: "badge", x: x + width / 2, y: y - 3 }, labels[edge.id]),
    );
  }
}

function showGraph(step, redraw = false) {
  if (redraw || drawn !== point().scenes[shownScene()]) drawGraph();
  showTrail();
  if (!graph()) return;
  fillGraph();
  const { links, labels = {}, kind } = state.marks ?? { links: [step.item, ...step.links] };
  for (const part of graphParts()) part.classList.toggle("lit", links.includes(part.id));
  labelEdges(labels);
  graph().classList.toggle("unstarted", state.position === 0);
  graph().classList.toggle("backwards", kind ? kind === "reverse" : Boolean(step.backwards));
  graph().dataset.marks = kind ?? "";
  const ends = links.flatMap((key) => byId(key)?.dataset.ends?.split(" ") ?? []);
  const rectangles = [...links, ...ends].map((key) => byId(key)?.querySelector("rect"));
  reveal(byId("graph"), rectangles, true);
}

// Folds

const canOpen = (key) => point().folds[key].parts.length > 0 || Boolean(point().form);

// Goes to the first step in a scene, staying in the current sweep if there is one.
function enterScene(scenes) {
  const inside = (step) =>
    scenes.some((key) => step.scene === key || step.scene.startsWith(`${key}f`));
  const number = current().number ?? (state.position ? walk().chapters.length - 1 : 0);
  listSteps();
  jump(
    state.steps.findIndex((step) => step.number === number && inside(step)),
    state.steps.findIndex(inside),
  );
}

function openFold(key) {
  const { parts, first } = point().folds[key];
  if (!parts.length) return fetchTrip(first);
  state.open.add(key);
  enterScene(parts);
}

function closeFold(key) {
  const { number } = current();
  state.open.delete(key);
  listSteps();
  jump(state.steps.findIndex((step) => step.number === number && step.fold === key));
}

function showTrail() {
  const scene = shownScene();
  const around = foldAround(scene);
  const { folds, scenes } = point();
  if (!around) {
    const openers = Object.keys(folds)
      .filter((key) => folds[key].scene === scene && folds[key].parts.length)
      .slice(0, 1)
      .map((key) => button(`Open ${folds[key].title}`, () => openFold(key)));
    return refill(byId("trail"), [make("h2", "", "Graph"), ...openers]);
  }
  const parts = folds[around].parts.map((key) => [key, scenes[key].title]);
  const select = fillSelect(make("select", ""), parts, scene);
  select.ariaLabel = "Part of the fold";
  select.addEventListener("change", () => enterScene([select.value]));
  refill(byId("trail"), [select, button(`Close ${folds[around].title}`, () => closeFold(around))]);
}

// A fold opens. Any other box leads to the last step that gives it a value or a derivative.
function chooseBox(event) {
  const key = event.target.closest(".node")?.id;
  if (point().folds[key] && canOpen(key)) return openFold(key);
  const last = (scene) =>
    state.steps.findLastIndex((step) => step.item === key && (!scene || step.scene === scene));
  if (key) jump(last(shownScene()), last());
}
