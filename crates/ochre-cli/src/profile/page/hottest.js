// The table that the page opens on: the lines that took the most time.

/** `showLine` is given the entry that has been clicked. */
function hottestTable(entries, showLine) {
  const row = (entry) => {
    const { kernel, file, line, text, time, share, lanes } = entry;
    const [bar, link] = [element("div", "bar"), element("a", "", `${file}:${line}`)];
    Object.assign(bar.style, { width: `${100 * share}%`, background: colourOf("kernel", kernel) });
    Object.assign(link, { href: `#kernel-${kernel}`, title: `${file}:${line}` });
    const cells = [percent(share), bar, time, lanes === null ? "" : percent(lanes), data.kernels[kernel].name, link];
    const made = element("tr", "", [...cells, highlighted(text)].map((cell) => element("td", "", cell)));
    made.addEventListener("click", (event) => {
      event.preventDefault();
      showLine(entry);
    });
    return made;
  };
  const heads = ["share", "", "time", "lanes", "kernel", "line", ""].map((head) => element("th", "", head));
  return element("div", "scroller", element("table", "hottest", element("tr", "", heads), entries.map(row)));
}
