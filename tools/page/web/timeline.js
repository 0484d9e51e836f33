// The timeline: a lane for each counter and thread under a ruler, with zooming, panning and selection.

const RULER_HEIGHT = 24;
const SHORTEST_VIEW_NS = 20;

class Timeline {
  constructor(app) {
    this.app = app;
    if (threads.length + counters.length === 0) {
      fill(byId('timeline'), noCalls());
      return;
    }
    const stage = this.stage = new Stage(byId('timeline').querySelector('.stage'), this);
    this.whole = {from: data.from, to: Math.max(data.to, data.from + SHORTEST_VIEW_NS)};
    stage.viewport.jumpTo(this.whole.from, this.whole.to);
    this.minimap = new Minimap(this.whole, stage.viewport, (from, to) => this.show(from, to));
    // A thread starts unfolded unless that would push the others far out of sight.
    const mostRows = threads.length === 1 ? Infinity : 240 / threads.length;
    for (const thread of threads) thread.lane = new ThreadLane(thread, thread.rows.length <= mostRows);
    this.lanes =
        [...counters.map(counter => new CounterLane(counter)), ...threads.map(thread => thread.lane)];
    this.layOut();
    this.listenToPointer();
    this.listenToKeys();
    byId('zoom-in').onclick = () => this.zoom(1 / 2);
    byId('zoom-out').onclick = () => this.zoom(2);
    byId('timeline-reset').onclick = () => this.zoom(Infinity);
  }

  layOut() {
    let top = RULER_HEIGHT;
    for (const lane of this.lanes) {
      lane.top = top;
      top += lane.height;
    }
    this.stage.setContentHeight(top + 2 * ROW_HEIGHT);
    this.stage.redraw();
  }

  listenToPointer() {
    const {canvas, element, viewport} = this.stage;
    const pixel = () => this.stage.valueAt(1) - this.stage.valueAt(0);
    canvas.addEventListener('wheel', event => {
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey) {
        this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 80), this.stage.valueAt(event.offsetX), false);
      } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
        this.show(viewport.from + sideways * pixel(), viewport.to + sideways * pixel());
      } else {
        return;
      }
      event.preventDefault();
      showTooltip();
    }, {passive: false});
    canvas.onpointerdown = down => {
      const start = {from: viewport.from, to: viewport.to, top: this.stage.top};
      this.dragged = false;
      canvas.setPointerCapture(down.pointerId);
      canvas.onpointermove = move => {
        const [right, lower] = [move.clientX - down.clientX, move.clientY - down.clientY];
        this.dragged ||= Math.hypot(right, lower) > 4;
        if (!this.dragged) return;
        this.show(start.from - right * pixel(), start.to - right * pixel());
        element.scrollTop = start.top - lower;
      };
    };
    canvas.onlostpointercapture = () => canvas.onpointermove = null;
    canvas.onclick = event => this.dragged || this.click(event);
  }

  listenToKeys() {
    const move = next => () =>
        this.moveTo(this.selected ? next(this.selected) : this.firstSpanOf(threads[0]));
    const beside = step => span => span.row.spans[span.row.spans.indexOf(span) + step];
    const otherThread = step => span => this.firstSpanOf(threads[threads.indexOf(span.thread) + step]);
    const pan = share => () => {
      const {from, to} = this.stage.viewport.goal;
      this.show(from + share * (to - from), to + share * (to - from), true);
    };
    const zoom = factor => () => this.zoom(factor);
    onKeys(this.stage.element, {
      'ArrowUp': move(span => span.parent),
      'ArrowDown': move(span => this.longestCallee(span)),
      'ArrowLeft': move(beside(-1)),
      'ArrowRight': move(beside(1)),
      '[': move(otherThread(-1)),
      ']': move(otherThread(1)),
      'Enter': () => this.zoomTo(this.selected),
      'm': () => this.showNextMark(),
      'a': pan(-1 / 4),
      'd': pan(1 / 4),
      'w': zoom(1 / 2),
      's': zoom(2),
      '+': zoom(1 / 2),
      '=': zoom(1 / 2),
      '-': zoom(2),
      '0': zoom(Infinity),
    });
  }

  firstSpanOf(thread) {
    return thread?.spans.find(span => span.to >= this.stage.viewport.goal.from) ?? thread?.spans[0];
  }

  longestCallee(outer) {
    const {spans} = outer.thread;
    let longest = null;
    const first = firstIndex(spans, span => span.ordinal > outer.ordinal);
    for (let index = first; spans[index]?.ordinal <= outer.ordinal + outer.inside; ++index) {
      if (!longest || spans[index].length > longest.length) longest = spans[index];
    }
    return longest;
  }

  showNextMark() {
    const {marks, lane} = this.selected?.thread ?? threads.find(thread => thread.marks.length > 0) ?? {};
    this.mark = marks?.[(marks.indexOf(this.mark) + 1) % marks.length];
    if (!this.mark) return;
    this.centreOn(this.mark.from);
    this.stage.scrollToShow(lane.top - RULER_HEIGHT, lane.top + lane.rowsTop + 3 * ROW_HEIGHT);
    speak(markText(this.mark));
  }

  // Keeps the view within the tape.
  show(from, to, glide = false) {
    const {whole} = this;
    const length = clamp(to - from, SHORTEST_VIEW_NS, whole.to - whole.from);
    from = clamp((from + to - length) / 2, whole.from, whole.to - length);
    this.stage.viewport[glide ? 'glideTo' : 'jumpTo'](from, from + length);
  }

  centreOn(time) {
    const {from, to} = this.stage.viewport.goal;
    this.show(time - (to - from) / 2, time + (to - from) / 2, true);
  }

  // The pivot stays in place. By default it is the selected call if that is in view, or else the middle.
  zoom(factor, pivot = undefined, glide = true) {
    const {from, to} = this.stage.viewport.goal;
    const selected = this.selected && (this.selected.from + this.selected.to) / 2;
    pivot ??= this.selected && selected >= from && selected <= to ? selected : (from + to) / 2;
    factor = clamp(factor, SHORTEST_VIEW_NS / (to - from), (this.whole.to - this.whole.from) / (to - from));
    this.show(pivot + (from - pivot) * factor, pivot + (to - pivot) * factor, glide);
  }

  zoomTo(span, glide = true) {
    if (!span) return;
    const margin = Math.max(span.length / 3, 40);
    this.show(span.from - margin, span.to + margin, glide);
  }

  select(span) {
    this.selected = span;
    if (!span.thread.lane.open && span.row.index >= span.thread.lane.rowCount) this.toggle(span.thread.lane);
    this.app.select(span.fn, callCard(span), span);
    speak(`${span.fn.name}, ${formatTime(span.length)} at ${formatInstant(span.from)}`);
  }

  moveTo(span) {
    if (!span) return;
    this.select(span);
    const {from, to} = this.stage.viewport.goal;
    if (span.to < from || span.from > to) this.centreOn((span.from + span.to) / 2);
    const y = span.thread.lane.topOf(span);
    this.stage.scrollToShow(y - RULER_HEIGHT - HEADING_HEIGHT - ROW_HEIGHT, y + 3 * ROW_HEIGHT);
  }

  // Selects the call and shows it with its callers above and its callees below.
  reveal(span) {
    const {lane} = span.thread;
    if (!lane.open) this.toggle(lane);
    this.select(span);
    this.zoomTo(span, false);
    const y = lane.topOf(span);
    const lowest = this.stage.height * 0.6;
    const rowsAbove = Math.max(Math.floor((lowest - RULER_HEIGHT - HEADING_HEIGHT) / ROW_HEIGHT), 0);
    const top = Math.max(lane.top, y - rowsAbove * ROW_HEIGHT - HEADING_HEIGHT) - RULER_HEIGHT;
    this.stage.element.scrollTop = y < lowest ? 0 : top;
  }

  toggle(lane) {
    lane.open = !lane.open;
    this.layOut();
    this.stage.element.scrollTop = Math.min(this.stage.top, lane.top - RULER_HEIGHT);
  }

  update() {
    if (this.selected?.fn !== this.app.selected) this.selected = null;
    this.stage?.redraw();
  }

  // Where the heading of a lane is drawn.
  headingTop(lane) {
    const y = lane.top - this.stage.top;
    return lane.thread ? clamp(RULER_HEIGHT, y, y + lane.height - HEADING_HEIGHT) : y;
  }

  // The lane at a point of the canvas, and the arguments of its spanAt() and describe().
  pointAt(x, y) {
    const {stage} = this;
    const lane = this.lanes[firstIndex(this.lanes, lane => lane.top + lane.height > y + stage.top)];
    if (!lane || y < RULER_HEIGHT) return {};
    const inHeading = y < this.headingTop(lane) + HEADING_HEIGHT;
    const slack = stage.valueAt(2) - stage.valueAt(0);
    return {lane, inHeading, point: [stage.valueAt(x), slack, inHeading ? 0 : y + stage.top - lane.top]};
  }

  tooltipAt(x, y) {
    const {lane, point} = this.pointAt(x, y);
    return lane?.describe(...point);
  }

  click(event) {
    const {lane, inHeading, point} = this.pointAt(event.offsetX, event.offsetY);
    if (!lane?.thread) return;
    if (inHeading) return this.toggle(lane);
    const span = lane.spanAt(...point);
    if (!span) return;
    this.select(span);
    if (event.detail === 2) this.zoomTo(span);
  }

  draw(painter) {
    const {stage, lanes} = this;
    const ticks = this.ticks();
    painter.context.globalAlpha = 0.5;
    for (const {x} of ticks) painter.rectangle(theme.line, x, 0, 1, stage.height);
    painter.context.globalAlpha = 1;
    const first = firstIndex(lanes, lane => lane.top + lane.height > stage.top + RULER_HEIGHT);
    for (const lane of lanes.slice(first, firstIndex(lanes, lane => lane.top > stage.top + stage.height))) {
      lane.draw(painter, lane.top - stage.top, RULER_HEIGHT, stage.height);
      if (lane === this.selected?.thread.lane && this.selected.row.index < lane.rowCount) {
        painter.outline(this.selected, lane.topOf(this.selected) - stage.top);
      }
      lane.drawHeading(painter, this.headingTop(lane));
    }
    painter.rectangle(theme.paper, 0, 0, stage.width, RULER_HEIGHT);
    painter.rectangle(theme.line, 0, RULER_HEIGHT - 1, stage.width, 1);
    painter.context.font = `11px ${theme.sans}`;
    for (const {x, label} of ticks) {
      painter.rectangle(theme.faint, x, RULER_HEIGHT - 7, 1, 6);
      painter.text(theme.soft, label, x + 4, RULER_HEIGHT / 2, stage.width - x - 4 < 50 ? 0 : undefined);
    }
    this.minimap.draw(stage.width);
    this.showStatus();
  }

  // Far into the tape, the first is labelled with its time and the others with their distance from it.
  ticks() {
    const {from, to} = this.stage.viewport;
    const least = Math.max((to - from) * 100 / this.stage.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= least);
    const first = Math.ceil(from / step) * step;
    const isFar = to >= 1000 * step;
    const [unit, size] = TIME_UNITS.find(([, size]) => (isFar ? step : to) >= size) ?? ['ns', 1];
    const inUnit = ns => `${formatCount(ns / size)} ${unit}`;
    const ticks = [];
    for (let index = 0; first + index * step <= to && index < 100; ++index) {
      let label = inUnit(first + index * step);
      if (isFar) label = index === 0 ? formatInstant(first, step) : `+${inUnit(index * step)}`;
      ticks.push({x: Math.floor(this.stage.xOf(first + index * step)), label});
    }
    return ticks;
  }

  showStatus() {
    const {from, to} = this.stage.viewport.goal;
    const partial = threads.some(thread => thread.rows.some(row => {
      return row.holes[firstIndex(row.holes, hole => hole.to >= from)]?.from <= to;
    }));
    const all = to - from >= this.whole.to - this.whole.from - 0.5;
    let status = `${formatTime(to - from)} from ${formatInstant(from, (to - from) / 100)}. `;
    if (partial && all) {
      status +=
          `It shows ${formatCount(sumOf(threads, thread => thread.spans.length))} calls; the rest are ` +
          'left out. Ctrl and the wheel zoom.';
    } else if (partial) {
      status += `Some calls are left out. For more, export with \`${timeOption(from, to)}\``;
    } else {
      status += 'Drag to pan. Ctrl and the wheel zoom.';
    }
    if (status !== this.status) fill(byId('timeline-status'), withCode(this.status = status));
    byId('timeline-reset').disabled = byId('zoom-out').disabled = all;
  }
}
