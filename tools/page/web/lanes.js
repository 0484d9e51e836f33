// The lanes of the timeline. Each has a height, draws itself at `y`, and describes what lies at a point in
// it.

const HEADING_HEIGHT = 28;

function markText({text, count}) {
  return count > 1 ? `${text} (and ${formatCount(count - 1)} more)` : text;
}

// Calls fade while their thread is off the CPU.
function offCpu(color, word) {
  const times = count => count > 1 ? `, in ${formatCount(count)} stretches` : '';
  return {color, fades: true, describe: ({sum, count}) => `${word} for ${formatTime(sum)}${times(count)}`};
}

// How much of its stretch a point covers that may stand for several.
function densityOf({from, to, sum}) {
  return Math.min(sum / (to - from || 1), 1);
}

// Stretches in which a thread's calls are missing, or took longer than they would have. A point's `sum` is a
// number of events for a gap, and a time for the others.
const INTERRUPTIONS = {
  blocked: offCpu('faint', 'Blocked'),
  preempted: offCpu('accent', 'Preempted'),
  interrupted: offCpu('accent', 'Interrupted'),
  unknown:
      {color: 'line', describe: ({sum}) => `For ${formatTime(sum)}, the tape does not say whether it ran`},
  gaps: {
    color: 'bad',
    describe: ({sum}) =>
        sum > 0 ? `${countOf(sum, 'event')} lost before this` : 'Events are missing before this'
  },
  pauses: {color: 'soft', describe: ({sum}) => `Recording was off for ${formatTime(sum)}`},
  waits: {color: 'warn', describe: ({sum}) => `Waited ${formatTime(sum)} for the recorder`},
};

function drawHeading(painter, y, title, detail, x = MARGIN) {
  const middle = y + HEADING_HEIGHT / 2;
  painter.context.font = `600 12px ${theme.sans}`;
  const width = painter.text(theme.ink, title, x, middle, painter.width / 2);
  painter.context.font = `12px ${theme.sans}`;
  painter.text(theme.soft, detail, x + width + 10, middle, painter.width - x - width - 20);
}

class ThreadLane {
  constructor(thread, open) {
    this.thread = thread;
    this.open = open;
    this.rowsTop = HEADING_HEIGHT + (thread.marks.length > 0 ? ROW_HEIGHT : 0);
  }

  // A closed lane shows the calls at the top of the thread's stack.
  get rowCount() {
    return this.open ? this.thread.rows.length : Math.min(this.thread.rows.length, 2);
  }

  get height() {
    return this.rowsTop + this.rowCount * ROW_HEIGHT + 8;
  }

  topOf(span) {
    return this.top + this.rowsTop + span.row.index * ROW_HEIGHT;
  }

  // `ceiling` and `floor` bound the part of the canvas that lanes are seen in.
  draw(painter, y, ceiling, floor) {
    const {thread} = this;
    const top = y + this.rowsTop;
    const last = Math.min(this.rowCount, Math.ceil((floor - top) / ROW_HEIGHT));
    for (let index = Math.max(Math.floor((ceiling - top) / ROW_HEIGHT), 0); index < last; ++index) {
      this.drawRow(painter, thread.rows[index], top + index * ROW_HEIGHT);
    }
    this.drawMarks(painter, y + HEADING_HEIGHT);
    painter.eachVisible(thread.pauses, (pause, left, right) => {
      if (pause.count > 1 || right - left < 80) return;
      painter.text(
          theme.soft, INTERRUPTIONS.pauses.describe(pause), Math.max(left, 0) + 8, top + ROW_HEIGHT / 2,
          right - left - 16);
    });
  }

  // The heading stays in view for as long as its lane does.
  drawHeading(painter, y) {
    const {thread} = this;
    painter.rectangle(theme.paper, 0, y, painter.width, HEADING_HEIGHT);
    painter.rectangle(theme.line, 0, y - 1, painter.width, 1);
    for (const [kind, {color, fades}] of Object.entries(INTERRUPTIONS)) {
      painter.eachVisible(thread[kind], (point, left, right) => {
        painter.context.globalAlpha = fades ? densityOf(point) * Math.min((right - left) / 2, 1) : 1;
        painter.rectangle(theme[color], left, y + HEADING_HEIGHT - 5, Math.max(right - left, 2), 3);
      });
    }
    const {context} = painter;
    context.globalAlpha = 1;
    context.fillStyle = thread.rows.length > 2 ? theme.soft : theme.line;
    context.beginPath();
    const corners = this.open ? [[0, -2], [8, -2], [4, 3]] : [[2, -4], [2, 4], [7, 0]];
    for (const [dx, dy] of corners) context.lineTo(MARGIN + dx, y + HEADING_HEIGHT / 2 + dy - 1);
    context.fill();
    const process = data.processes > 1 ? `process ${thread.pid}, ` : '';
    const folded = this.rowCount < thread.rows.length ? ', folded' : '';
    const off = thread.offCpu > 0 ? `, ${formatTime(thread.offCpu)} off the CPU` : '';
    drawHeading(
        painter, y - 1, thread.name || 'unnamed',
        `${process}thread ${thread.tid}, ${formatTime(thread.last - thread.first)}${off}${folded}`,
        MARGIN + 16);
  }

  drawRow(painter, row, y) {
    if (row.skippedLevels)
      painter.hole(0, painter.width, y, `${countOf(row.skippedLevels, 'level')} left out`);
    painter.eachVisible(row.holes, (hole, left, right) => {
      if (right - left >= 10) painter.hole(left, right, y, `${countOf(hole.count, 'call')} left out`);
    });
    painter.eachVisible(row.spans, (span, left, right) => {
      const detail = () => `${span.values ?? ''}  ${formatTime(span.length, isEstimate(span))}`.trim();
      painter.call(span.fn, span.fn.name, left, right, y, detail);
    });
    for (const [kind, {color, fades}] of Object.entries(INTERRUPTIONS)) {
      painter.eachVisible(this.thread[kind], (point, left, right) => {
        painter.context.globalAlpha = kind === 'gaps' ? 1 : (fades ? 0.55 : 0.14) * densityOf(point);
        const width = kind === 'gaps' ? 1 : right - left > 2 ? right - left : 0;
        painter.rectangle(theme[fades ? 'paper' : color], left, y, width, ROW_HEIGHT);
      });
      painter.context.globalAlpha = 1;
    }
  }

  drawMarks(painter, y) {
    const visible = [];
    painter.eachVisible(this.thread.marks, (mark, x) => visible.push({mark, x: Math.floor(x)}));
    visible.forEach(({mark, x}, index) => {
      painter.rectangle(theme.accent, x, y + 3, 1, ROW_HEIGHT - 4);
      painter.rectangle(theme.accent, x, y + 3, 5, 6);
      const room = (visible[index + 1]?.x ?? painter.width) - x - 14;
      if (room > 24) painter.text(theme.accent, markText(mark), x + 9, y + ROW_HEIGHT / 2 - 1, room);
    });
  }

  // These two take `y` from the lane's top.
  rowAt(y) {
    const index = Math.floor((y - this.rowsTop) / ROW_HEIGHT);
    return index < this.rowCount ? this.thread.rows[index] : undefined;
  }

  spanAt(time, slack, y) {
    return itemAt(this.rowAt(y)?.spans ?? [], time, slack);
  }

  describe(time, slack, y) {
    const interruptions = Object.entries(INTERRUPTIONS).flatMap(([kind, {describe}]) => {
      const point = itemAt(this.thread[kind], time, slack);
      return point ? [describe(point)] : [];
    });
    if (y < HEADING_HEIGHT) {
      return [
        threadTitle(this.thread), ...interruptions,
        make('p.soft', `Click to ${this.open ? 'fold' : 'unfold'}`)
      ];
    }
    if (y < this.rowsTop) {
      // A mark's text follows it.
      const mark = this.thread.marks[firstIndex(this.thread.marks, mark => mark.from > time + slack) - 1];
      if (!mark || time - mark.to > 150 * slack) return null;
      return [markText(mark), make('p.soft', `A mark at ${formatInstant(mark.from)}`)];
    }
    const span = this.spanAt(time, slack, y);
    if (span) {
      return [
        span.fn.name, span.values && make('p.values', span.values),
        `${formatTime(span.length, isEstimate(span))} at ${formatInstant(span.from)}`,
        ...[notesOn(span), ...interruptions].filter(Boolean).map(note => make('p.soft', note))
      ];
    }
    const hole = itemAt(this.rowAt(y)?.holes ?? [], time, 0);
    if (!hole) return interruptions.length > 0 ? interruptions : null;
    const option = make('code', timeOption(hole.from, hole.to));
    return [`${countOf(hole.count, 'call')} left out`, make('p', 'To see more, export with ', option)];
  }
}

// A value holds until the next, or until the last event of its process. A point that stands for several
// values also shows their range.
class CounterLane {
  height = HEADING_HEIGHT + 36;

  constructor(counter) {
    this.counter = counter;
    const end = Math.max(processEnds.get(counter.pid) ?? data.to, counter.points.at(-1)?.from ?? 0);
    this.steps = counter.points.map((point, index, all) => ({...point, to: all[index + 1]?.from ?? end}));
  }

  draw(painter, y) {
    const low = Math.min(this.counter.low, 0);
    const high = Math.max(this.counter.high, 0);
    const yOf = value => Math.round(y + this.height - 6 - (value - low) / (high - low || 1) * 30);
    const zero = yOf(0);
    // The line runs through every value of a pixel, so that no peak is lost.
    const columns = new Map();
    const {steps} = this;
    for (let index = firstIndex(steps, step => step.to >= painter.from); steps[index]?.from <= painter.to;
         ++index) {
      const step = steps[index];
      const left = Math.floor(painter.xOf(step.from));
      const width = Math.floor(painter.xOf(step.to)) - left;
      if (width > 0) painter.rectangle(theme.tint, left, zero, width, yOf(step.value) - zero);
      if (width > 0) painter.rectangle(theme.accent, left, yOf(step.value), width, 1);
      const heights = [steps[index - 1]?.value, step.low, step.high].filter(Number.isFinite).map(yOf);
      heights.push(...columns.get(left) ?? []);
      if (heights.length > 0) columns.set(left, [Math.min(...heights), Math.max(...heights)]);
    }
    for (const [x, [top, bottom]] of columns) {
      painter.rectangle(bottom - top > 4 ? theme.bar : theme.accent, x, top, 1, bottom - top + 1);
    }
  }

  drawHeading(painter, y) {
    const {name, pid, low, high} = this.counter;
    painter.rectangle(theme.line, 0, y - 1, painter.width, 1);
    const process = data.processes > 1 ? `process ${pid}, ` : '';
    const range = low <= high ? `, ${formatNumber(low)} to ${formatNumber(high)}` : '';
    drawHeading(painter, y, name, `${process}counter${range}`);
  }

  describe(time) {
    const step = itemAt(this.steps, time, 0);
    if (!step) return null;
    const range = `The last of ${formatCount(step.count)} values from ${formatNumber(step.low)} to ` +
        formatNumber(step.high);
    return [
      `${this.counter.name} = ${formatNumber(step.value)}`,
      make('p.soft', step.count > 1 ? range : `Since ${formatInstant(step.from)}`)
    ];
  }
}
