// A canvas that shows the visible part of a tall picture, with its tooltip.

// The range of the horizontal axis that is in view.
class Viewport {
  constructor(onChange) {
    this.onChange = onChange;
    this.from = 0;
    this.to = 1;
    // Where a glide ends.
    this.goal = {from: 0, to: 1};
  }

  jumpTo(from, to) {
    cancelAnimationFrame(this.frame);
    this.goal = {from, to};
    Object.assign(this, this.goal);
    this.onChange();
  }

  glideTo(from, to) {
    const start = {from: this.from, to: this.to, time: performance.now()};
    this.jumpTo(from, to);
    if (matchMedia('(prefers-reduced-motion: reduce)').matches) return;
    const step = () => {
      const rest = Math.max(1 - (performance.now() - start.time) / 200, 0) ** 3;
      this.from = from + (start.from - from) * rest;
      this.to = to + (start.to - to) * rest;
      this.onChange();
      if (rest > 0) this.frame = requestAnimationFrame(step);
    };
    step();
  }
}

// `picture` has draw(), and tooltipAt(x, y), which returns lines or nothing. A `y` counts from the canvas's
// top.
class Stage {
  constructor(element, picture) {
    this.element = element;
    this.picture = picture;
    this.canvas = make('canvas');
    this.content = make('div', this.canvas);
    this.viewport = new Viewport(() => this.redraw());
    fill(element, this.content);
    new ResizeObserver(() => this.redraw()).observe(element);
    element.addEventListener('scroll', () => {
      showTooltip();
      this.redraw();
    });
    this.canvas.addEventListener('pointerleave', () => showTooltip());
    this.canvas.addEventListener('pointermove', event => {
      const lines = event.buttons ? null : picture.tooltipAt(event.offsetX, event.offsetY);
      this.canvas.style.cursor = lines ? 'pointer' : '';
      showTooltip(lines, event);
    });
  }

  get width() {
    return this.element.clientWidth;
  }

  get height() {
    return this.element.clientHeight;
  }

  get top() {
    return this.element.scrollTop;
  }

  setContentHeight(height) {
    this.content.style.height = `max(100%, ${height}px)`;
  }

  // Scrolls as little as it takes to show this part of the picture.
  scrollToShow(top, bottom) {
    this.element.scrollTop = Math.min(Math.max(this.top, bottom - this.height), top);
  }

  xOf(value) {
    const {from, to} = this.viewport;
    return MARGIN + (value - from) / (to - from) * (this.width - 2 * MARGIN);
  }

  valueAt(x) {
    const {from, to} = this.viewport;
    return from + (x - MARGIN) / (this.width - 2 * MARGIN) * (to - from);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      const {width, height} = this;
      if (width === 0) return;
      Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
      this.picture.draw(new Painter(prepareCanvas(this.canvas, width, height), this.viewport, width));
    });
  }
}

// The item at `value`, or else the nearest within `slack`. Items lie in order, and apart.
function itemAt(items, value, slack) {
  const index = firstIndex(items, item => item.to >= value);
  const distance = item => item ? Math.max(item.from - value, value - item.to, 0) : Infinity;
  const nearest = distance(items[index]) <= distance(items[index - 1]) ? items[index] : items[index - 1];
  return distance(nearest) <= slack ? nearest : null;
}

// Without lines, hides it.
function showTooltip(lines, event) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !lines;
  if (!lines) return;
  fill(tooltip, lines.filter(Boolean).map(line => line instanceof Node ? line : make('p', line)));
  tooltip.style.left = '0';
  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 10}px`;
  tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
}
