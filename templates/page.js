// Moves from step to step, and connects the controls. This file is the last, and starts the page.

const PLAY_INTERVAL = 1300;
let timer = null;
let visited = {}; // the position at which each walk was left, until the next step is taken

function showControls() {
  Object.assign(byId("position"), { max: lastPosition(), value: state.position });
  byId("counter").textContent = `${state.position} / ${lastPosition()}`;
  byId("back").disabled = state.position === 0;
  byId("next").disabled = state.position === lastPosition();
  byId("next").textContent = isAsking() ? "Reveal" : "Next →";
  byId("predict").ariaPressed = state.predict;
  byId("zoom").ariaPressed = state.fit;
}

// The card comes before the graph and the listings, as it decides how much room those have.
function show() {
  const step = current();
  showControls();
  showCard(step);
  showView();
  showGraph(step);
  lightListings(step);
  writeAddress();
}

// Shows all that depends on the point and the walk.
function showLesson() {
  const { title, walks, omitted } = point();
  document.title = byId("title").textContent = title;
  byId("title").hidden = !(byId("points").hidden = lesson.points.length === 1);
  fillSelect(
    byId("points"),
    lesson.points.map((other, k) => [k, other.title]),
    state.point,
  );
  const chooser = ([key, other]) => button(other.title, () => chooseWalk(key), key === state.walk);
  refill(byId("walks"), Object.entries(walks).map(chooser));
  byId("key-derivative").textContent = state.walk === "forward" ? "→ tangent" : "← adjoint";
  byId("omitted").textContent = omitted.length ? `Left out: ${omitted.join("; ")}.` : "";
  showListings();
  show();
}

// Changes the walk or the point, and stays at the step that is most like the current one.
function change(act, position) {
  const old = current();
  pause();
  act();
  if (!walk()) state.walk = lesson.walk;
  listSteps();
  Object.assign(state, { position: position ?? positionLike(old), marks: null });
  visited = {};
  showLesson();
}

function chooseWalk(key) {
  const left = { ...visited, [state.walk]: state.position };
  change(() => (state.walk = key), left[key]);
  visited = left;
}

function go(position) {
  const clamped = Math.max(0, Math.min(position, lastPosition()));
  Object.assign(state, { answered: clamped < state.position, position: clamped, marks: null });
  visited = {};
  if (clamped === lastPosition()) pause();
  show();
}

// Goes to the first of these positions that exists.
function jump(...positions) {
  pause();
  go(positions.find((position) => position >= 0) ?? Math.min(state.position, lastPosition()));
}

function advance() {
  if (!isAsking()) return go(state.position + 1);
  state.answered = true;
  show();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function togglePlay() {
  if (timer) return pause();
  byId("play").textContent = "Pause";
  timer = setInterval(advance, PLAY_INTERVAL);
  if (state.position === lastPosition()) go(1);
  else advance();
}

function next() {
  pause();
  advance();
}

const back = () => jump(state.position - 1);

const KEYS = {
  ArrowRight: next,
  ArrowLeft: back,
  PageDown: next, // what a presenter's remote sends
  PageUp: back,
  Home: () => jump(0),
  End: () => jump(lastPosition()),
  " ": togglePlay,
};

// The space bar plays whichever button has the focus. Enter presses that button.
const isOurs = (event) =>
  Object.hasOwn(KEYS, event.key) &&
  !(event.altKey || event.ctrlKey || event.metaKey) &&
  !event.target.matches("input:not([type=range])");

document.addEventListener("keydown", (event) => {
  if (!isOurs(event)) return;
  event.preventDefault();
  KEYS[event.key]();
});
document.addEventListener("keyup", (event) => isOurs(event) && event.preventDefault());
byId("next").addEventListener("click", next);
byId("back").addEventListener("click", back);
byId("play").addEventListener("click", togglePlay);
byId("position").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("graph").addEventListener("click", chooseBox);
byId("predict").addEventListener("click", () => {
  Object.assign(state, { predict: !state.predict, answered: true });
  show();
});
byId("zoom").addEventListener("click", () => {
  state.fit = !state.fit;
  showGraph(current(), true);
  showControls();
});
byId("points").addEventListener("change", (event) => {
  typed.numbers = {};
  change(() => (state.point = Number(event.target.value)));
});
addEventListener("hashchange", () => {
  readAddress();
  showLesson();
});
NARROW.addEventListener("change", show);

readAddress();
showLesson();
new ResizeObserver(() => {
  showGraph(current(), true);
  lightListings(current());
}).observe(byId("graph-panel"));
