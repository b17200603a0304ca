// Makes and scrolls elements. Text goes in as text nodes, so none is ever read as markup.

const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child !== undefined && child !== false));
  return element;
}

const note = (text) => make("p", "note", text);

function button(title, act, pressed) {
  const element = make("button", "", title);
  element.type = "button";
  if (pressed !== undefined) element.ariaPressed = pressed;
  element.addEventListener("click", act);
  return element;
}

function choosable(element, choose) {
  element.tabIndex = 0;
  element.addEventListener("click", choose);
  element.addEventListener("keydown", (event) => event.key === "Enter" && choose());
  return element;
}

// Fills a `select` from pairs of a value and a title.
function fillSelect(select, pairs, chosen) {
  select.replaceChildren(
    ...pairs.map(([key, title]) => new Option(title, key, false, key === chosen)),
  );
  return select;
}

// Replaces an element's children, and keeps the keyboard's focus at the same place among them.
function refill(element, children) {
  const controls = () => [...element.querySelectorAll("button, select, input, [tabindex]")];
  const focused = controls().indexOf(document.activeElement);
  element.replaceChildren(...children);
  controls()[focused]?.focus({ preventScroll: true });
}

// Scrolls a panel until the elements are in sight. If they do not all fit, the first is.
function reveal(panel, elements, sideways = false) {
  const boxes = elements.filter(Boolean).map((element) => element.getBoundingClientRect());
  if (!boxes.length) return;
  const { left, top } = panel.getBoundingClientRect();
  const outer = { left, top, right: left + panel.clientWidth, bottom: top + panel.clientHeight };
  const offset = (start, end) => {
    const room = outer[end] - outer[start];
    let [low, high] = [boxes[0][start], boxes[0][end]];
    for (const box of boxes) {
      const wider = [Math.min(low, box[start]), Math.max(high, box[end])];
      if (wider[1] - wider[0] <= room) [low, high] = wider;
    }
    if (low >= outer[start] && high <= outer[end]) return 0;
    return high - low > room ? low - outer[start] : (low + high - outer[start] - outer[end]) / 2;
  };
  panel.scrollBy({ left: sideways ? offset("left", "right") : 0, top: offset("top", "bottom") });
}
