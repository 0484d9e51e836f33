// The strip above the timeline: how deep the stacks were over the whole tape, and which part is in view.

class Minimap {
  static COLUMNS = 1024;

  // `show(from, to)` moves the timeline.
  constructor(whole, viewport, show) {
    Object.assign(this, {whole, viewport, canvas: byId('minimap')});
    this.measureDepths();
    this.canvas.onpointerdown = down => {
      const start = this.timeAt(down.offsetX);
      const half = (viewport.to - viewport.from) / 2;
      show(start - half, start + half);
      this.canvas.setPointerCapture(down.pointerId);
      this.canvas.onpointermove = move => {
        const end = this.timeAt(move.offsetX);
        if (Math.abs(move.offsetX - down.offsetX) > 3) show(Math.min(start, end), Math.max(start, end));
      };
    };
    this.canvas.onlostpointercapture = () => this.canvas.onpointermove = null;
  }

  // The number of calls that were open at the start of each column.
  measureDepths() {
    const {from, to} = this.whole;
    const columnAfter = time => Math.ceil((time - from) / (to - from) * Minimap.COLUMNS);
    const changes = new Int32Array(Minimap.COLUMNS + 1);
    for (const thread of threads) {
      for (const span of thread.spans) {
        ++changes[columnAfter(span.from)];
        --changes[columnAfter(span.to)];
      }
    }
    let open = 0;
    this.depths = changes.map(change => open += change);
    this.deepest = Math.max(...this.depths, 1);
  }

  timeAt(x) {
    const {from, to} = this.whole;
    return from + clamp((x - MARGIN) / (this.width - 2 * MARGIN), 0, 1) * (to - from);
  }

  // `width` is that of the timeline, which leaves room for a scroll bar.
  draw(width) {
    this.width = width;
    const height = this.canvas.clientHeight;
    const context = prepareCanvas(this.canvas, this.canvas.clientWidth, height);
    const painter = new Painter(context, this.whole, width);
    const left = Math.floor(painter.xOf(this.viewport.from));
    const inView = Math.max(Math.ceil(painter.xOf(this.viewport.to)) - left, 2);
    painter.rectangle(theme.tint, left, 0, inView, height);
    context.fillStyle = theme.bar;
    context.beginPath();
    context.lineTo(MARGIN, height);
    this.depths.forEach((depth, column) => {
      const x = MARGIN + column / Minimap.COLUMNS * (width - 2 * MARGIN);
      context.lineTo(x, height - Math.sqrt(depth / this.deepest) * (height - 4));
    });
    context.lineTo(width - MARGIN, height);
    context.fill();
    for (const x of [left, left + inView - 1]) painter.rectangle(theme.accent, x, 0, 1, height);
  }
}
