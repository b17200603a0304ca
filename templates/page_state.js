// What the reader has chosen, the steps that follow from it, and its copy in the URL.

const lesson = JSON.parse(byId("lesson").textContent);

const state = {
  point: 0,
  walk: lesson.walk,
  open: new Set(), // the keys of the open folds
  steps: [], // the start, each step that is not hidden in a fold, and the result
  position: 0,
  view: "", // the tab, if one was chosen
  fit: false,
  predict: false,
  answered: false, // in `predict`, whether the current step shows its answer
  marks: null, // edges that a view lights in place of the step's: { links, labels, kind }
};

const point = () => lesson.points[state.point];
const walk = () => point().walks[state.walk];
const current = () => state.steps[state.position];
const lastPosition = () => state.steps.length - 1;
const hasAnswer = (step) => Boolean(step.texts[2]) && !step.texts[0].startsWith("input ");
const isAsking = () => state.predict && !state.answered && hasAnswer(current());
const isDerived = (step) => Boolean(step.backwards) || ["tangent", "result"].includes(step.role);

// The steps whose answers may be shown, and a text that is one only once all of them are.
const answeredSteps = () => state.steps.slice(0, state.position + !isAsking());
const finalAnswer = (text) => (state.predict && state.position < lastPosition() ? "?" : text);

// A step that stands in for an open fold gives way to the steps of the fold's parts.
function stepsOf(chapter, number, scene) {
  const { title, legend, backwards } = chapter;
  return chapter.steps[scene].flatMap((step, k) => {
    const parts = state.open.has(step.fold) ? point().folds[step.fold]?.parts : null;
    if (!parts?.length) {
      const id = `${number}.${scene}.${k}`;
      return [{ links: [], ...step, id, scene, chapter: title, number, legend, backwards }];
    }
    if (step.role !== "fold") return [];
    return (backwards ? [...parts].reverse() : parts).flatMap((part) =>
      stepsOf(chapter, number, part),
    );
  });
}

function listSteps() {
  const { chapters, results } = walk();
  const end = (role, chapter, texts, { legend }) => ({
    id: role,
    role,
    chapter,
    texts,
    legend,
    scene: "all",
    links: [],
  });
  state.steps = [
    end("start", "Start", ["Press Next to begin"], chapters[0]),
    ...chapters.flatMap((chapter, number) => stepsOf(chapter, number, "all")),
    end("result", "Result", [results[0].text], chapters.at(-1)),
  ];
}

// The fold of which a scene is a part, if any.
const foldAround = (scene) =>
  Object.keys(point().folds).find((key) => point().folds[key].parts.includes(scene));

// The position of the step that is most like one of another walk or another point.
function positionLike(old) {
  const likeness = (step) =>
    8 * Boolean(old.item && step.item === old.item) +
    4 * (isDerived(step) === isDerived(old) && step.scene === old.scene) +
    2 * (step.role === old.role && step.links.join() === old.links.join()) +
    (step.id === old.id);
  if (["start", "result"].includes(old.role)) return old.role === "start" ? 0 : lastPosition();
  const scores = state.steps.map(likeness);
  return scores.indexOf(Math.max(...scores));
}

function writeAddress() {
  const fields = new URLSearchParams({ mode: state.walk, step: state.position });
  const others = {
    point: state.point,
    open: [...state.open].join(),
    view: state.view,
    predict: +state.predict,
  };
  for (const [name, value] of Object.entries(others)) if (value) fields.set(name, value);
  try {
    if (location.protocol !== "about:") history.replaceState(null, "", `#${fields}`);
  } catch {
    // A sandboxed frame has no address of its own, and some browsers limit how often it changes.
  }
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const within = (name, last) => Math.max(0, Math.min(parseInt(fields.get(name)) || 0, last));
  state.point = within("point", lesson.points.length - 1);
  state.walk = Object.hasOwn(point().walks, fields.get("mode")) ? fields.get("mode") : lesson.walk;
  state.open = new Set(fields.get("open")?.split(","));
  state.view = fields.get("view") ?? "";
  state.predict = fields.get("predict") === "1";
  listSteps();
  state.position = within("step", lastPosition());
}
