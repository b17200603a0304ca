// The source and the generated code.

const TOKENS =
  /(#.*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\b(def|return|if|elif|else|for|while|in|lambda|and|or|not|break|continue|try|except|with|as|raise)\b/;

// The characters from `start` up to `stop`, coloured as they are in the whole line.
function coloured(text, start, stop) {
  const kinds = ["", "comment", "string", "keyword"];
  let end = 0;
  return text.split(TOKENS).flatMap((token = "", k) => {
    const characters = [...token];
    const first = end;
    end += characters.length;
    const part = characters.slice(Math.max(start - first, 0), Math.max(stop - first, 0)).join("");
    return part ? [make("span", kinds[k % 4], part)] : [];
  });
}

function codeRow(text, number = "", [start, stop] = [0, 0]) {
  const marked = stop > start && make("mark", "", ...coloured(text, start, stop));
  const parts = [...coloured(text, 0, start), marked, ...coloured(text, stop, Infinity)];
  const row = make("div", marked ? "row lit" : "row", make("span", "number", number), ...parts);
  row.style.setProperty("--hang", `${number.length + Math.max(text.search(/\S/), 0) + 2}ch`);
  return row;
}

function sourceRow(k, marked) {
  const { source } = point();
  const digits = String(Math.max(...source.map(([number]) => number))).length;
  return codeRow(source[k][1], `${String(source[k][0] || "").padStart(digits)} `, marked);
}

function showListings() {
  byId("source").replaceChildren(...point().source.map((_, k) => sourceRow(k)));
  byId("code").replaceChildren(...walk().code.map((text) => codeRow(text)));
  byId("code-note").textContent = walk().note;
}

function lightListings(step) {
  const [source, code] = [byId("source"), byId("code")];
  [...source.children].forEach((row, k) => row.matches(".lit") && row.replaceWith(sourceRow(k)));
  for (const [k, ...marked] of step.source ?? [])
    source.children[k].replaceWith(sourceRow(k, marked));
  reveal(source, [...source.querySelectorAll("mark")]);
  [...code.children].forEach((row, k) =>
    row.classList.toggle("lit", Boolean(step.code?.includes(k))),
  );
  reveal(code, [...code.querySelectorAll(".lit")].reverse());
  const unlit = step.source && !step.code && !step.fold;
  byId("unlit").textContent = unlit ? "has no line for this step" : "";
}
