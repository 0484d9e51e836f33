// Pieces that several views show.

function noCalls() {
  const why = data.problems.length > 0 ? 'The note above says why.' : 'No traced function was called.';
  return emptyState('No calls', why);
}

function noMatches(noun) {
  return emptyState(`No ${noun} matches “${byId('search').value.trim()}”`, 'Esc clears the search.');
}

function swatch(fn) {
  const node = make('span.swatch');
  node.style.background = colorOf(fn);
  return node;
}

function scopeOf(fn) {
  return fn.name.slice(0, fn.name.length - tailsOf(fn).at(-1).length);
}

// Where room is short, the scopes give way first.
function functionName(fn) {
  const scope = scopeOf(fn);
  return make(
      'span.function', swatch(fn), scope && make('span.scope.clip.soft', make('bdi', scope)),
      make('span.clip', tailsOf(fn).at(-1)));
}

// `pairs` maps labels to texts.
function figures(pairs) {
  return Object.entries(pairs).map(([label, text]) => make('div', make('dt', label), make('dd', text)));
}

// Makes the first elements of a list that may be very long, and a button for the next.
function inPortions(items, count, makeItem) {
  const nodes = items.slice(0, count).map(makeItem);
  const rest = items.slice(count);
  if (rest.length === 0) return nodes;
  const more = makeButton('.more', () => {
    const next = inPortions(rest, 50, makeItem);
    more.replaceWith(...next);
    (next[0].querySelector('button') ?? next[0]).focus();
  }, `${formatCount(rest.length)} more`);
  return [...nodes, more];
}

// Each link is {fn, share, note, figure}, and leads to its function's slowest call.
function functionLinks(app, links, count) {
  const makeLink = ({fn, share, note, figure}) => {
    const cells = [functionName(fn), make('span.number.soft', note), make('span.number', figure)];
    const link = makeButton('.link', () => app.showSlowest(fn), cells);
    return Object.assign(withMeter(link, share), {title: fn.name});
  };
  return make('div.links', inPortions(links, count, makeLink));
}

// Sums the edges that have the same function at `end`, which is 'caller' or 'callee'. The most calls come
// first.
function edgeLinks(edges, end) {
  const sums = new Map();
  for (const edge of edges.filter(edge => edge[end])) {
    const sum = sums.get(edge[end]) ?? {fn: edge[end], calls: 0, time: 0, estimated: 0};
    sum.calls += edge.calls;
    sum.time += edge.time;
    sum.estimated += edge.estimated * edge.time;
    sums.set(edge[end], sum);
  }
  const calls = sumOf(edges, edge => edge.calls);
  return [...sums.values()].sort((a, b) => b.calls - a.calls).map(sum => {
    // The time of a recursive call is counted in the call around it.
    const figure = formatTime(sum.time || null, sum.estimated > sum.time / 10);
    return {fn: sum.fn, share: sum.calls / calls, note: `${formatCount(sum.calls)} ×`, figure};
  });
}

// The lines from `first` to `last`, with `current` marked; nothing if the page does not have them.
function sourceLines(file, current, first = current, last = current) {
  if (!file.lines.has(current)) return null;
  const numbers = Array.from({length: last - first + 1}, (_, offset) => first + offset);
  const texts = numbers.map(number => file.lines.get(number));
  const indent = Math.min(...texts.filter(text => text.trim()).map(text => text.search(/\S/)));
  const block = make('div.source', numbers.map((number, index) => {
    const line = make(number === current && last > first ? 'div.current' : 'div', texts[index].slice(indent));
    line.dataset.line = number;
    return line;
  }));
  block.style.setProperty('--digits', `${String(last).length}ch`);
  return [block, file.changed && make('p.soft', 'This file has changed since the recording.')];
}
