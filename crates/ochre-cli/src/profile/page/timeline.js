// The timeline: a canvas with a row for each lane. Times are in nanoseconds, and places in CSS pixels.

const AXIS_HEIGHT = 28;
const ROW_HEIGHT = 26;
const MARGIN = 16;
/** A browser's canvas has a greatest height, so only the busiest lanes are drawn. */
const MOST_LANES = 200;
const SHORTEST_VIEW = 1000;

class Timeline {
  constructor(canvas, tooltip, openKernel) {
    Object.assign(this, { canvas, tooltip, openKernel, context: canvas.getContext("2d"), drag: null, frame: 0 });
    const busy = (lane) => lane.busy.reduce((sum, time) => sum + time, 0);
    const ranked = data.lanes.map((lane) => [busy(lane), lane]).sort((a, b) => b[0] - a[0]);
    const kept = new Set(ranked.slice(0, MOST_LANES).map(([, lane]) => lane));
    this.rows = Timeline.rowsOf(data.lanes.filter((lane) => kept.has(lane)));
    const first = Math.min(data.duration, ...[...kept].map((lane) => lane.start[0]));
    const last = Math.max(first + SHORTEST_VIEW, ...[...kept].map((lane) => lane.start.at(-1) + lane.length.at(-1)));
    this.whole = { start: Math.max(0, first - (last - first) / 100), end: last + (last - first) / 100 };
    this.view = { ...this.whole };
    canvas.style.height = `${AXIS_HEIGHT + this.rows.length * ROW_HEIGHT + 6}px`;
    this.listen();
  }

  /** The lanes, with a heading wherever the process or the device changes, if there are several. */
  static rowsOf(lanes) {
    const several = (key) => new Set(lanes.map((lane) => lane[key]).filter(Boolean)).size > 1;
    const [processes, devices] = [several("process"), several("device")];
    return lanes.flatMap((lane, at) => {
      const changes = (key) => lane[key] && lane[key] !== lanes[at - 1]?.[key];
      const headings = [processes && changes("process") && lane.process, devices && changes("device") && lane.device];
      const continues = ["process", "device", "name"].every((key) => lane[key] === lanes[at - 1]?.[key]);
      return [...headings.filter(Boolean).map((heading) => ({ heading })), { lane, label: continues ? "" : lane.name }];
    });
  }

  get left() {
    return Math.min(120, this.canvas.clientWidth / 4);
  }

  /** Pixels for each nanosecond. */
  get scale() {
    return (this.canvas.clientWidth - this.left - MARGIN) / (this.view.end - this.view.start);
  }

  timeAt(x) {
    return this.view.start + (x - this.left) / this.scale;
  }

  show(start, length) {
    const limit = Math.max(this.whole.end, data.duration);
    const shown = Math.min(Math.max(length, SHORTEST_VIEW), limit);
    const from = Math.max(0, Math.min(start, limit - shown));
    this.view = { start: from, end: from + shown };
    this.redraw();
  }

  showAll() {
    this.show(this.whole.start, this.whole.end - this.whole.start);
  }

  zoom(factor, about = (this.view.start + this.view.end) / 2) {
    const length = this.view.end - this.view.start;
    const shrink = Math.max(1 / factor, SHORTEST_VIEW / length);
    this.show(about - (about - this.view.start) * shrink, length * shrink);
  }

  move(pixels) {
    this.show(this.view.start + pixels / this.scale, this.view.end - this.view.start);
  }

  listen() {
    const on = (type, handler) => this.canvas.addEventListener(type, handler, { passive: false });
    on("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** (-event.deltaY / 120), this.timeAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX);
      else return;
      event.preventDefault();
    });
    on("dblclick", (event) => this.zoom(4, this.timeAt(event.offsetX)));
    on("pointerdown", (event) => {
      this.drag = { x: event.clientX, distance: 0 };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      this.describe(this.drag ? null : this.sliceAt(event), event);
      if (!this.drag) return;
      this.move(this.drag.x - event.clientX);
      this.drag = { x: event.clientX, distance: this.drag.distance + Math.abs(this.drag.x - event.clientX) };
    });
    on("pointerup", (event) => {
      const kernel = this.drag?.distance < 4 ? this.sliceAt(event)?.topic.kernel : null;
      this.drag = null;
      // The second click of a double one takes this back.
      if (Number.isInteger(kernel)) this.opening = setTimeout(() => this.openKernel(kernel), 300);
    });
    on("mousedown", () => clearTimeout(this.opening));
    on("dblclick", () => clearTimeout(this.opening));
    on("pointercancel", () => (this.drag = null));
    on("pointerleave", () => this.describe(null));
    on("keydown", (event) => {
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      const pixels = { ArrowLeft: -80, ArrowRight: 80 }[event.key];
      if (factor) this.zoom(factor);
      if (pixels) this.move(pixels);
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  /** The index of a lane's first slice that ends at `time` or later. */
  static firstFrom(lane, time) {
    let [low, high] = [0, lane.start.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (lane.start[middle] + lane.length[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  sliceAt({ offsetX: x, offsetY: y }) {
    const lane = this.rows[Math.floor((y - AXIS_HEIGHT) / ROW_HEIGHT)]?.lane;
    if (!lane || x < this.left) return null;
    const within = (slack) => {
      const at = Timeline.firstFrom(lane, this.timeAt(x - slack));
      return lane.start[at] <= this.timeAt(x + slack) ? { lane, at, topic: data.topics[lane.topic[at]] } : null;
    };
    return within(0) ?? within(3);
  }

  describe(slice, event) {
    this.tooltip.hidden = !slice;
    if (!slice) return;
    const { lane, at, topic } = slice;
    const [count, busy, amount] = [lane.count[at], lane.busy[at], lane.amount[at]];
    const calls = count > 1 ? ` in ${count} calls over ${scaled(lane.length[at], TIME_UNITS)}` : "";
    const lines = [`${scaled(busy, TIME_UNITS)}${calls}, from ${scaled(lane.start[at], TIME_UNITS)}`, topic.detail];
    if (topic.kind === "kernel" && amount) lines.push(`${amount.toLocaleString("en")} work-items`);
    if (topic.kind === "transfer") {
      const rate = busy ? ` at ${scaled((amount * 1e9) / busy, BYTE_UNITS)}/s` : "";
      lines.push(scaled(amount, BYTE_UNITS) + rate);
    }
    const details = lines.filter(Boolean).map((line) => element("p", "hint", line));
    fill(this.tooltip, [swatch(topic.kind, topic.kernel), element("b", "", topic.name), ...details]);
    this.tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 400))}px`;
    this.tooltip.style.top = `${event.clientY + 16}px`;
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas, context } = this;
    const style = getComputedStyle(canvas);
    const [ink, faint, rule] = ["--ink", "--faint", "--rule"].map((name) => style.getPropertyValue(name));
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${style.fontFamily}`;
    context.textBaseline = "middle";
    this.drawAxis(faint, rule);
    this.rows.forEach(({ heading, label, lane }, index) => {
      const top = AXIS_HEIGHT + index * ROW_HEIGHT;
      context.fillStyle = heading ? ink : faint;
      this.drawText(heading ?? label, MARGIN, top, heading ? canvas.clientWidth - MARGIN : this.left - MARGIN);
      if (lane) this.drawLane(lane, top);
    });
  }

  drawAxis(faint, rule) {
    const { context, scale, view } = this;
    const power = 10 ** Math.floor(Math.log10(110 / scale));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step * scale >= 110) ?? 10 * power;
    const unit = Math.max(0, Math.min(3, Math.floor(Math.log10(view.end) / 3)));
    const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(step)));
    for (let time = Math.ceil(view.start / step) * step; time <= view.end; time += step) {
      const x = Math.round(this.left + (time - view.start) * scale);
      context.fillStyle = rule;
      context.fillRect(x, 6, 1, this.canvas.clientHeight);
      context.fillStyle = faint;
      context.fillText(`${(time / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`, x + 5, AXIS_HEIGHT / 2);
    }
  }

  /** A slice is at least a pixel wide, and those that it then covers are left out. Merged ones show their load. */
  drawLane(lane, top) {
    const { context, scale, view, left } = this;
    let at = Timeline.firstFrom(lane, view.start);
    while (lane.start[at] <= view.end) {
      const topic = data.topics[lane.topic[at]];
      const x = left + Math.max(0, lane.start[at] - view.start) * scale;
      const end = left + (Math.min(view.end, lane.start[at] + lane.length[at]) - view.start) * scale;
      const width = Math.max(1, end - x - (end - x > 4 ? 1 : 0));
      context.globalAlpha = lane.count[at] > 1 ? Math.min(1, 0.45 + lane.busy[at] / (lane.length[at] || 1)) : 1;
      context.fillStyle = colourOf(topic.kind, topic.kernel);
      context.fillRect(x, top + 3, width, ROW_HEIGHT - 6);
      context.globalAlpha = 1;
      if (width > 40) {
        context.fillStyle = "#fff";
        this.drawText(topic.name, x + 5, top, width - 10);
      }
      at = Math.max(at + 1, Timeline.firstFrom(lane, view.start + (x + 1 - left) / scale));
    }
  }

  drawText(text, x, top, room) {
    const fitting = text.slice(0, 200);
    const width = this.context.measureText(fitting).width;
    const shown = width <= room ? fitting : `${fitting.slice(0, Math.max(1, (fitting.length * room) / width - 2))}…`;
    this.context.fillText(shown, x, top + ROW_HEIGHT / 2, room);
  }
}
