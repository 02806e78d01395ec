// A kernel's card: the notes on one of its variants, beside its source.

const KEYWORDS = `kernel global local constant private const restrict volatile static inline struct union typedef
  if else for while do switch case default break continue return goto void bool unsigned size_t`.split(/\s+/);
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*.*?(?:\*/|$))`,
    String.raw`(?<literal>\b\d[\w.]*|"(?:[^"\\]|\\.)*"?)`,
    String.raw`(?<keyword>\b(?:__)?(?:${KEYWORDS.join("|")}|u?(?:char|short|int|long|half|float|double)\d*)\b)`,
  ].join("|"),
  "g",
);

function highlighted(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), element("span", kind, match[0]));
    end = match.index + match[0].length;
  }
  return element("code", "", parts, text.slice(end));
}

function remarks(className, notes) {
  const remark = ({ level, topic, text, advice }) => {
    const help = advice ? [element("span", "advice", advice)] : [];
    return element("li", `remark ${level}`, element("span", "topic", topic), text, help);
  };
  return element("ul", className, notes.map(remark));
}

function isSlow(note) {
  return note.level === "slow";
}

/** A line's share of its kernel's time, over a bar of that length, and the share of its lanes that do work. */
function costCells(cost) {
  const time = element("span", "cost time", cost?.share >= 0.005 ? percent(cost.share) : "");
  time.style.setProperty("--share", percent(cost?.share ?? 0));
  return [time, element("span", "cost", typeof cost?.lanes === "number" ? percent(cost.lanes) : "")];
}

function excerpt({ file, is_preprocessed: isPreprocessed, lines }) {
  const isMeasured = lines.some((line) => line.cost);
  const row = ({ number, text, notes, cost }, at) => {
    const marks = ["line", notes.some(isSlow) && "slow", at > 0 && number > lines[at - 1].number + 1 && "gap"];
    const cells = [element("span", "number", String(number)), highlighted(text ?? ""), remarks("", notes)];
    const made = element("div", marks.filter(Boolean).join(" "), isMeasured ? costCells(cost) : [], cells);
    Object.assign(made.dataset, { file, line: number });
    return made;
  };
  const heads = element("div", "heads", ["time", "lanes"].map((head) => element("span", "cost", head)));
  const origin = isPreprocessed ? ", as its program binary keeps it: without macros and comments" : "";
  const heading = element("p", "file hint", file, lines.some((line) => line.text !== null) ? origin : ", with no text");
  const rows = lines.map(row);
  return [heading, isMeasured ? element("div", "listing measured", heads, rows) : element("div", "listing", rows)];
}

/** Says which variant is shown, and offers the others. */
function variantChooser(variants, show) {
  const labels = variants.map(({ label, usage }) => `${label}: ${usage}`);
  if (labels.length < 2) return element("p", "variant", labels[0] ?? "Ochre did not compile this.");
  const select = element("select", "", labels.map((label) => element("option", "", label)));
  select.setAttribute("aria-label", "Variant");
  select.addEventListener("change", () => show(variants[select.selectedIndex]));
  return element("p", "variant", select);
}

/** The body is made when the card is first opened, since a program may have thousands of kernels. */
function kernelCard({ name, whereabouts, usage, findings, variants }, index) {
  const lines = variants[0]?.excerpts.flatMap((it) => it.lines) ?? [];
  const slow = [...(variants[0]?.notes ?? []), ...lines.flatMap((line) => line.notes)].filter(isSlow).length;
  const summary = element("summary", "", [
    swatch("kernel", index),
    element("span", "name", name),
    element("span", "hint", whereabouts),
    element("span", "count", slow ? `${slow} slow` : ""),
    element("span", "hint usage", usage),
  ]);
  const [card, body] = [element("details", "card", summary), element("div", "")];
  const show = ({ notes, excerpts }) => fill(body, [remarks("whole", notes), ...excerpts.flatMap(excerpt)]);
  const open = () => {
    card.open = true;
    if (card.contains(body)) return;
    card.append(element("ul", "findings", findings.map((finding) => element("li", "", finding))));
    card.append(variantChooser(variants, show), body);
    if (variants.length) show(variants[0]);
  };
  card.id = `kernel-${index}`;
  card.addEventListener("toggle", () => card.open && open());
  return { card, open };
}
