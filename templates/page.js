// Steps through a lesson. All its text is put in with textContent, so none is ever read as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const lesson = JSON.parse(byId("lesson").textContent);
const graph = byId("graph").querySelector("svg");
const natural = { width: graph.width.baseVal.value, height: graph.height.baseVal.value };
const PLAY_INTERVAL = 1300;
const SMALLEST_SCALE = 0.8;
const LARGEST_SCALE = 1.6;

// Position 0 is before the first step, and the last position is the result.
const state = { walk: lesson.first, position: 0, view: "Steps", timer: null, fit: false };
const walk = () => lesson.walks[state.walk];
const lastPosition = () => walk().steps.length + 1;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function reveal(panel, element) {
  if (!element) return;
  const outer = panel.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const offset = (start, end) =>
    inner[start] < outer[start] || inner[end] > outer[end] - 12
      ? (inner[start] + inner[end] - outer[start] - outer[end]) / 2
      : 0;
  const left = element instanceof SVGElement ? offset("left", "right") : 0;
  panel.scrollBy({ left, top: offset("top", "bottom") });
}

// Source and generated code

const TOKENS =
  /(#.*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\b(def|return|if|elif|else|for|while|in|lambda|and|or|not|break|continue|try|except|with|as|raise)\b/;

function codeRow(text, number = "") {
  const kinds = ["", "comment", "string", "keyword"];
  const parts = text.split(TOKENS).map((part, k) => (part ? make("span", kinds[k % 4], part) : ""));
  const row = make("div", "row", make("span", "number", number), ...parts);
  row.style.setProperty("--hang", `${number.length + Math.max(text.search(/\S/), 0) + 2}ch`);
  return row;
}

function showSource() {
  const digits = String(Math.max(...lesson.source.map(([number]) => number))).length;
  const margin = (number) => `${String(number || "").padStart(digits)}  `;
  byId("source").replaceChildren(...lesson.source.map(([k, text]) => codeRow(text, margin(k))));
}

function showCode() {
  const { code, refusal } = walk();
  const rows = refusal ? [make("div", "refusal", refusal)] : code.map((text) => codeRow(text));
  byId("code").replaceChildren(...rows);
}

function lightRows(panel, rows) {
  [...panel.children].forEach((row, k) => row.classList.toggle("lit", rows.includes(k)));
  reveal(panel, panel.children[rows.at(-1)]);
}

// The graph

function scaleGraph() {
  const panel = byId("graph");
  const fitting = Math.min(
    (panel.offsetWidth - 4) / natural.width,
    (panel.offsetHeight - 4) / natural.height,
    LARGEST_SCALE,
  );
  const scale = state.fit ? fitting : Math.max(fitting, SMALLEST_SCALE);
  graph.style.width = `${natural.width * scale}px`;
  graph.style.height = `${natural.height * scale}px`;
  byId("zoom").hidden = fitting >= SMALLEST_SCALE;
}

function lightGraph(keys) {
  for (const part of graph.querySelectorAll(".node, .edge")) {
    part.classList.toggle("lit", keys.includes(part.id));
  }
}

// Replays the steps so far, so that going back needs no undoing.
function fillGraph() {
  const reached = new Set();
  let derivatives = {};
  let chapter = null;
  for (const step of walk().steps.slice(0, state.position)) {
    if (step.chapter !== chapter) derivatives = {};
    chapter = step.chapter;
    if (step.value) [step.item, ...step.links].forEach((key) => reached.add(key));
    if (step.derivative) derivatives[step.item] = step.derivative;
  }
  for (const part of graph.querySelectorAll(".node, .edge")) {
    part.classList.toggle("waiting", !reached.has(part.id));
    const row = part.querySelector(".derivative");
    if (row) row.textContent = derivatives[part.id] ?? "";
  }
  graph.classList.toggle("unstarted", state.position === 0);
}

// Steps, paths, cost and matrices

function choosableRow(texts, choose) {
  const row = make("tr", "", ...texts.map((text) => make("td", "", text)));
  row.tabIndex = 0;
  row.addEventListener("click", choose);
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose());
  return row;
}

function headingRow(text) {
  const cell = make("th", "", text);
  cell.colSpan = 3;
  return make("tr", "", cell);
}

function stepsView() {
  const rows = walk().steps.flatMap((step, k, steps) => {
    const row = choosableRow(step.texts, () => jump(k + 1));
    row.dataset.position = k + 1;
    return step.chapter === steps[k - 1]?.chapter ? [row] : [headingRow(step.chapter), row];
  });
  const results = walk().conclusion.map((text) => make("p", "total", text));
  return [make("table", "rows", ...rows), make("h3", "", "Result"), ...results];
}

function pathsView() {
  const groups = lesson.paths.flatMap(({ title, listed, closing }) => [
    make("h3", "", title),
    make("table", "rows", ...listed.map((path) => choosableRow(path.texts, () => lightGraph(path.links)))),
    ...closing.map((text) => make("p", "total", text)),
  ]);
  const note = "Multiply the partials along each path, and add the paths. Choose one to light it.";
  return [make("p", "note", note), ...groups];
}

function costView() {
  const { modes, advice } = lesson.cost;
  const largest = Math.max(...modes.map((mode) => mode.size), 1);
  const cells = modes.flatMap(({ mode, size, text, detail }) => {
    const bar = make("div", `bar ${mode}`);
    bar.style.width = `${(100 * size) / largest}%`;
    return [make("b", "", mode), bar, make("span", "", text, make("span", "note", ` in ${detail}`))];
  });
  const note = "A sweep multiplies once on each active edge, except those at its seed.";
  return [make("p", "note", note), make("div", "bars", ...cells), make("h3", "", advice)];
}

function matrixFigure({ name, caption, columns, rows }) {
  const cells = (tag, texts) => texts.map((text) => make(tag, "", text));
  const body = rows.map(([label, entries]) => make("tr", "", make("th", "", label), ...cells("td", entries)));
  const table = make("table", "matrix", make("tr", "", ...cells("th", ["", ...columns])), ...body);
  return make("figure", "", table, make("figcaption", "", make("b", "", name), make("br", ""), caption));
}

function matricesView() {
  const [product, ...factors] = lesson.matrices.map(matrixFigure);
  return [make("p", "note", lesson.matrices[0].note), make("div", "product", product, "=", ...factors)];
}

const VIEWS = { Steps: stepsView, Paths: pathsView, Cost: costView, Matrices: matricesView };

function showView() {
  byId("view").replaceChildren(...VIEWS[state.view]());
  byId("view").scrollTo(0, 0);
  markSteps();
}

function markSteps() {
  for (const row of byId("view").querySelectorAll("[data-position]")) {
    row.classList.toggle("lit", Number(row.dataset.position) === state.position);
    row.classList.toggle("ahead", Number(row.dataset.position) > state.position);
  }
  const last = state.view === "Steps" && state.position === lastPosition();
  reveal(byId("view"), last ? byId("view").lastChild : byId("view").querySelector(".lit"));
}

// Stepping

function currentStep() {
  const blank = { remark: "", item: null, links: [], source: null, code: [] };
  if (state.position === 0) {
    const remark = "Or use the arrow keys. The space bar plays and pauses.";
    return { ...blank, chapter: "Start", texts: ["Press Next to begin"], remark };
  }
  if (state.position === lastPosition()) {
    const [value, ...derivatives] = walk().conclusion;
    return { ...blank, chapter: "Result", derived: true, texts: [value, ...derivatives] };
  }
  return walk().steps[state.position - 1];
}

function go(position) {
  state.position = Math.max(0, Math.min(position, lastPosition()));
  const step = currentStep();
  const [statement, ...numbers] = step.texts;
  document.body.classList.toggle("derived", Boolean(step.derived));
  byId("chapter").textContent = step.chapter;
  byId("statement").textContent = statement;
  byId("numbers").replaceChildren(...numbers.filter(Boolean).map((text) => make("span", "", text)));
  byId("remark").textContent = step.remark;
  byId("position").max = lastPosition();
  byId("position").value = state.position;
  byId("counter").textContent = `${state.position} / ${lastPosition()}`;
  byId("back").disabled = state.position === 0;
  byId("next").disabled = state.position === lastPosition();
  fillGraph();
  lightGraph([step.item, ...step.links]);
  const focus = step.derived && step.links.length === 1 ? [step.item, step.links[0]] : [step.item];
  focus.reverse().forEach((key) => reveal(byId("graph"), key && byId(key)));
  lightRows(byId("source"), [step.source]);
  lightRows(byId("code"), step.code);
  markSteps();
  if (state.position === lastPosition()) pause();
}

function jump(position) {
  pause();
  go(position);
}

function pause() {
  clearInterval(state.timer);
  state.timer = null;
  byId("play").textContent = "Play";
}

function togglePlay() {
  if (state.timer) return pause();
  byId("play").textContent = "Pause";
  state.timer = setInterval(() => go(state.position + 1), PLAY_INTERVAL);
  go(state.position === lastPosition() ? 1 : state.position + 1);
}

function startWalk() {
  byId("legend").textContent = walk().legend;
  showCode();
  showView();
  scaleGraph();
  jump(0);
}

// A row of buttons that sets `state[field]`.
function offer(group, field, titles, show) {
  const buttons = Object.entries(titles).map(([key, title]) => {
    const button = make("button", "", title);
    button.ariaPressed = key === state[field];
    button.addEventListener("click", () => {
      state[field] = key;
      buttons.forEach((other) => (other.ariaPressed = other === button));
      show();
    });
    return button;
  });
  group.append(...buttons);
}

const KEYS = {
  ArrowRight: () => jump(state.position + 1),
  ArrowLeft: () => jump(state.position - 1),
  PageDown: () => jump(state.position + 1), // what a presenter's remote sends
  PageUp: () => jump(state.position - 1),
  Home: () => jump(0),
  End: () => jump(lastPosition()),
  " ": togglePlay,
};

document.addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === " " && event.target.matches("button")) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("next").addEventListener("click", KEYS.ArrowRight);
byId("back").addEventListener("click", KEYS.ArrowLeft);
byId("play").addEventListener("click", togglePlay);
byId("position").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("zoom").addEventListener("click", () => {
  byId("zoom").ariaPressed = state.fit = !state.fit;
  scaleGraph();
});
graph.addEventListener("click", (event) => {
  const key = event.target.closest(".node")?.id;
  const found = walk().steps.findLastIndex((step) => key && step.item === key);
  if (found >= 0) jump(found + 1);
});
new ResizeObserver(scaleGraph).observe(byId("graph-panel"));

const walkTitles = Object.entries(lesson.walks).map(([key, { title }]) => [key, title]);
offer(byId("walks"), "walk", Object.fromEntries(walkTitles), startWalk);
offer(byId("tabs"), "view", Object.fromEntries(Object.keys(VIEWS).map((name) => [name, name])), showView);
showSource();
startWalk();
