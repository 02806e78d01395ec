// Puts the page together.

/** The cards of so many kernels are open at first. */
const OPEN_KERNELS = 5;
const MOST_COLUMNS = 7;

const byId = (id) => document.getElementById(id);
const cards = data.kernels.map(kernelCard);

function openKernel(index) {
  cards[index].open();
  cards[index].card.scrollIntoView();
}

function showLine({ kernel, file, line }) {
  cards[kernel].open();
  const rows = Array.from(cards[kernel].card.querySelectorAll(".line"));
  const row = rows.find(({ dataset }) => dataset.file === file && dataset.line === String(line));
  document.querySelector(".line.chosen")?.classList.remove("chosen");
  row?.classList.add("chosen");
  (row ?? cards[kernel].card).scrollIntoView({ block: "center" });
}

function figure([label, value, remark]) {
  return element("div", "card", element("dt", "", label), element("dd", "value", value), element("dd", "hint", remark));
}

/** All tables have the same columns, so that their numbers line up. */
function table({ heads, rows }) {
  const line = (tag, first, bar, rest) => {
    const others = Array.from({ length: MOST_COLUMNS - 1 }, (_, at) => element(tag, "", rest[at] ?? ""));
    return element("tr", "", element(tag, "", first), element(tag, "", bar), others);
  };
  const row = ({ cells: [name, ...rest], share, kernel }) => {
    const [bar, label] = [element("div", "bar"), element(kernel === null ? "span" : "a", "", name)];
    Object.assign(bar.style, { width: `${100 * share}%`, background: colourOf(heads[0], kernel) });
    label.title = name;
    if (kernel !== null) {
      label.href = `#kernel-${kernel}`;
      label.addEventListener("click", () => cards[kernel].open());
    }
    return line("td", label, bar, rest);
  };
  const made = element("table", "", line("th", heads[0], "", heads.slice(1)), rows.map(row));
  return rows.length ? [element("div", "scroller", made)] : [];
}

function totals() {
  const devices = data.devices.map(({ name, tables, idle }) =>
    element("div", "card", element("h3", "", name), tables.flatMap(table), element("p", "hint", `It was ${idle}.`)),
  );
  return [...devices, ...table(data.compiler).map((made) => element("div", "card", made))];
}

function legend() {
  const entry = (name, kind, kernel) => element("li", "", swatch(kind, kernel), name);
  const entries = data.kernels.slice(0, KERNEL_COLOURS.length).map(({ name }, index) => entry(name, "kernel", index));
  if (data.kernels.length > entries.length) entries.push(entry("other kernels", "kernel"));
  entries.push(entry("transfers", "transfer"), entry("compiler", "compiler"));
  const hidden = data.lanes.length - MOST_LANES;
  return hidden > 0 ? [...entries, element("li", "hint", `${hidden} quieter lanes are only in --trace`)] : entries;
}

document.title = `${data.command} · Ochre profile`;
byId("command").textContent = data.command;
fill(byId("figures"), data.figures.map(figure));
fill(byId("losses"), data.losses.map((loss) => element("p", "", `The profile is not complete: ${loss}`)));
fill(byId("hottest"), [hottestTable(data.hottest, showLine)]);
byId("hottest-section").hidden = data.hottest.length === 0;
fill(byId("legend"), legend());
fill(byId("totals"), totals());
fill(byId("kernels"), cards.length ? cards.map(({ card }) => card) : [element("p", "hint", "No kernel ran on Ochre.")]);
cards.slice(0, OPEN_KERNELS).forEach(({ open }) => open());

const timeline = new Timeline(byId("timeline"), byId("tooltip"), openKernel);
byId("zoom-in").addEventListener("click", () => timeline.zoom(2));
byId("zoom-out").addEventListener("click", () => timeline.zoom(0.5));
byId("zoom-all").addEventListener("click", () => timeline.showAll());
byId("show-good").addEventListener("change", ({ target }) => {
  byId("kernels").classList.toggle("hide-good", !target.checked);
});
