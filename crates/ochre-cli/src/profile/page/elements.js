// What all parts of the page share. Strings enter the document only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

const KERNEL_COLOURS = ["#b9770e", "#2f6fbd", "#2b8a5e", "#a8489a", "#c4502f", "#17869a", "#6f5bc6", "#74821c"];
const OTHER_COLOURS = { kernel: "#8f7358", transfer: "#5f7488", compiler: "#8b857b" };

/** The busiest kernels have colours of their own. */
function colourOf(kind, kernel) {
  return KERNEL_COLOURS[kernel] ?? OTHER_COLOURS[kind];
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  return fill(made, children.flat());
}

/** Replaces an element's children, of which there may be more than a call takes arguments. */
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  return parent;
}

function swatch(kind, kernel) {
  const made = element("span", "swatch");
  made.style.background = colourOf(kind, kernel);
  return made;
}

/** Three digits in the largest unit that leaves a whole one. The units are a thousand apart. */
function scaled(number, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(number) / 3)));
  return `${Number((number / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

const TIME_UNITS = ["ns", "us", "ms", "s"];
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

function percent(share) {
  return `${Math.round(100 * share)}%`;
}
