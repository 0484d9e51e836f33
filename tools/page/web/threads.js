// The timeline's data: each thread's calls as a tree and as rows, with what was left out between them.

// Above these two, a span's flags hold its Call::Start in two bits, and then its Call::End.
const ESTIMATE_FLAG = 1;
const SLOWEST_FLAG = 2;
const START_NOTES = ['', 'A tail call.', 'Resumed after a switch of stacks.', 'It began before this.'];
const END_NOTES = [
  '', 'Its end is inferred.', 'An exception passed through it.', 'A longjmp left it.',
  'It was suspended here.', 'It had not returned.'
];

const OFF_CPU_STATES = ['blocked', 'preempted', 'interrupted'];

function threadTitle({tid, name}) {
  return name ? `thread ${tid} “${name}”` : `thread ${tid}`;
}

function decodeSpans(thread, table) {
  const spans = rowsOf(table);
  let opened = 0;
  let ordinal = -1;
  for (const span of spans) {
    span.from = opened += span.delay;
    span.to = opened + span.length;
    span.ordinal = ordinal += span.skipped + 1;
    span.fn = functions[span.fn];
    span.thread = thread;
    if (span.flags & SLOWEST_FLAG) span.fn.slowest = span;
  }
  return spans;
}

function isEstimate(span) {
  return span.flags & ESTIMATE_FLAG;
}

function notesOn(span) {
  return [START_NOTES[span.flags >> 2 & 3], END_NOTES[span.flags >> 4]].filter(Boolean).join(' ');
}

// Sets the spans' parents and returns the holes: stretches that hold calls which the page does not have.
function linkSpans(thread) {
  const holes = [];
  // Each open span, with the ordinal and the time up to which its inside is accounted for.
  const whole = {depth: -1, ordinal: -1, inside: thread.all_spans, to: thread.last};
  const stack = [{span: whole, next: 0, time: thread.first}];
  const accountFor = (open, ordinal, to) => {
    if (ordinal <= open.next) return;
    holes.push({count: ordinal - open.next, depth: open.span.depth + 1, from: open.time, to, thread});
  };
  const closeBefore = ordinal => {
    while (stack.length > 0) {
      const {span} = stack.at(-1);
      const after = span.ordinal + span.inside + 1;
      if (ordinal < after) return;
      accountFor(stack.pop(), after, span.to);
    }
  };
  for (const span of thread.spans) {
    closeBefore(span.ordinal);
    const open = stack.at(-1);
    accountFor(open, span.ordinal, span.from);
    open.next = span.ordinal + span.inside + 1;
    open.time = span.to;
    span.parent = open.span === whole ? null : open.span;
    stack.push({span, next: span.ordinal + 1, time: span.from});
  }
  closeBefore(Infinity);
  return holes;
}

// A row for each depth in use, and one for each run of depths that is not.
function arrangeRows(thread) {
  const byDepth = new Map();
  const rowAt = depth => byDepth.get(depth) ?? byDepth.set(depth, {depth, spans: [], holes: []}).get(depth);
  for (const hole of linkSpans(thread)) rowAt(hole.depth).holes.push(hole);
  for (const span of thread.spans) (span.row = rowAt(span.depth)).spans.push(span);
  const rows = [];
  let next = 0;
  for (const row of [...byDepth.values()].sort((a, b) => a.depth - b.depth)) {
    if (row.depth > next) rows.push({skippedLevels: row.depth - next, spans: [], holes: []});
    row.index = rows.push(row) - 1;
    next = row.depth + 1;
  }
  return rows;
}

const threads = data.threads.map(({spans, values, ...thread}) => {
  thread.spans = decodeSpans(thread, spans);
  for (const {span, text} of rowsOf(values)) thread.spans[span].values = text;
  thread.rows = arrangeRows(thread);
  for (const kind of ['marks', 'gaps', 'pauses', 'waits', ...OFF_CPU_STATES, 'unknown'])
    thread[kind] = rowsOf(thread[kind]);
  thread.offCpu = sumOf(OFF_CPU_STATES.flatMap(state => thread[state]), point => point.sum);
  return thread;
});

const processEnds = new Map();
for (const {pid, last} of threads) processEnds.set(pid, Math.max(processEnds.get(pid) ?? last, last));

// Values that are not finite come as the strings 'nan', 'inf' and '-inf'.
const counters = data.counters.map(({name, pid, points}) => {
  const counter = {name, pid, points: rowsOf(points), low: Infinity, high: -Infinity};
  for (const value of counter.points.flatMap(({low, high}) => [low, high]).filter(Number.isFinite)) {
    counter.low = Math.min(counter.low, value);
    counter.high = Math.max(counter.high, value);
  }
  return counter;
});
