// Numbers as the command line prints them, and arithmetic on them.

const TIME_UNITS = [['s', 1e9], ['ms', 1e6], ['µs', 1e3]];
const COUNT_FORMAT = new Intl.NumberFormat('en-US');

function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

function countOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function formatTime(ns, estimated = false) {
  if (ns === null) return '–';
  const mark = estimated ? '~' : '';
  const unit = TIME_UNITS.find(([, size]) => ns >= size * 0.9995);
  if (!unit) return `${mark}${Math.round(ns)} ns`;
  const value = ns / unit[1];
  return `${mark}${value < 999.5 ? value.toPrecision(3) : formatCount(Math.round(value))} ${unit[0]}`;
}

// In the form that --time takes, with enough digits to tell apart instants that lie `step` apart.
function formatInstant(ns, step = 1e3) {
  return `${(ns / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(step)), 0, 9))}s`;
}

// The option that narrows an export to a range that holds this one.
function timeOption(from, to) {
  const step = 10 ** Math.max(Math.floor(Math.log10(to - from)) - 2, 0);
  const first = formatInstant(Math.floor(Math.max(from, 0) / step) * step, step);
  return `--time ${first}..${formatInstant(Math.ceil(to / step) * step, step)}`;
}

function formatShare(part, whole) {
  const percent = whole > 0 ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

function formatNumber(value) {
  if (typeof value === 'string') return value;
  return Number.isSafeInteger(value) ? formatCount(value) : String(Number(value.toPrecision(6)));
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

// The first index at which `isPast` holds. It must hold for all later items too.
function firstIndex(items, isPast, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}
