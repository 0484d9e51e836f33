// The panel beside the views: the selected function, or else where to start.

function pathCard(node, wholeTime, byCpu) {
  const pairs = {
    ...(!byCpu || node.calls > 0) && {Calls: formatCount(node.calls)},
    [byCpu ? 'CPU' : 'Total']: formatTime(node.total, node.estimated),
    Share: formatShare(node.total, wholeTime),
  };
  return make('div.card', make('h3', 'On this path'), make('dl.figures', figures(pairs)));
}

function callCard(span) {
  const pairs = {
    'Took': formatTime(span.length, isEstimate(span)),
    'Began': formatInstant(span.from),
    'Calls inside': formatCount(span.inside),
  };
  const isSlowest = span === span.fn.slowest;
  const place = `On ${threadTitle(span.thread)}, at depth ${formatCount(span.depth)}. ${notesOn(span)}`;
  // The timeline shows each stretch of a call that was suspended.
  const whole = isSlowest && span.fn.max > span.length && ` The whole call took ${timeOf(span.fn, 'max')}.`;
  return make(
      'div.card', make('h3', isSlowest ? 'Slowest call' : 'This call'),
      span.values && make('p.values', span.values), make('dl.figures', figures(pairs)),
      make('p.soft', place, whole));
}

function functionDetails(app, fn, card, span) {
  const close =
      Object.assign(makeButton('.icon', () => app.select(), '×'), {ariaLabel: 'Clear the selection'});
  const pairs = {Calls: formatCount(fn.calls)};
  for (const column of TIME_COLUMNS) pairs[TABLE_COLUMNS[column][0]] = timeOf(fn, column);
  const scopes =
      scopeOf(fn) && make('p.soft', scopeOf(fn).split(/(?<=::)/).map(scope => [scope, make('wbr')]));
  const section = (title, content) => content && [make('h3', title), content];
  const neighbours = links => links.length > 0 && functionLinks(app, links, 5);
  return [
    make('div.title', make('div', scopes, make('h2', swatch(fn), make('span', tailsOf(fn).at(-1)))), close),
    Object.assign(make('p.soft', fn.place), {title: fn.file.path}),
    card,
    fn.calls === null ? make('p.soft', 'Its time counts as self time of its callers.') :
                        make('dl.figures', figures(pairs)),
    fn.cpu > 0 &&
        make(
            'p.soft',
            `Its own code took ${formatTime(fn.cpu)} of CPU time, ${formatShare(fn.cpu, allCpuTime)}.`),
    fn.unfinished > 0 && make('p.soft', `${countOf(fn.unfinished, 'call')} had not returned.`),
    fn.slowest && span !== fn.slowest &&
        makeButton('.primary', () => app.showSlowest(fn), 'Go to its slowest call'),
    section('Called by', neighbours(edgeLinks(fn.callers, 'caller'))),
    section('Calls', neighbours(edgeLinks(fn.callees, 'callee'))),
    !data.has_all_edges && make('p.soft', 'Rare callers and callees may be left out.'),
    section('Full name', fn.full_name && make('p.signature', fn.full_name)),
    section('Source', fn.last_line > 0 && sourceLines(fn.file, fn.line, fn.first_line, fn.last_line)),
  ];
}

// Functions whose slowest call is far from typical. Of those that only wrap one slow call, the innermost.
function outliers() {
  const found =
      new Set(countedFunctions.filter(fn => fn.calls >= 5 && fn.median !== null && fn.max > 4 * fn.median));
  for (const {slowest} of [...found]) {
    let levels = 16;
    for (let outer = slowest.parent; outer?.length < slowest.length * 1.25 && levels--;
         outer = outer.parent) {
      if (outer === outer.fn.slowest) found.delete(outer.fn);
    }
  }
  return [...found];
}

let mostCpuTime;
let mostSelfTime;
let furthestOutliers;

function summaryDetails(app) {
  const top = (candidates, valueOf) => candidates.toSorted((a, b) => valueOf(b) - valueOf(a)).slice(0, 8);
  mostSelfTime ??= top(countedFunctions, fn => fn.self);
  furthestOutliers ??= top(outliers(), fn => fn.max - fn.median);
  const busiest = mostSelfTime.map(fn => {
    const note = formatShare(fn.self, allSelfTime);
    return {fn, share: fn.self / allSelfTime, note, figure: timeOf(fn, 'self')};
  });
  mostCpuTime ??= top(functions.filter(fn => fn.cpu > 0), fn => fn.cpu);
  const hottest = mostCpuTime.map(fn => {
    const note = formatShare(fn.cpu, allCpuTime);
    return {fn, share: fn.cpu / allCpuTime, note, figure: formatTime(fn.cpu)};
  });
  const slow = furthestOutliers.map(fn => ({fn, note: timeOf(fn, 'median'), figure: timeOf(fn, 'max')}));
  return [
    data.flame_by_cpu && [make('h3', 'Most CPU time'), functionLinks(app, hottest, 8)],
    make('h3', 'Most self time'),
    functionLinks(app, busiest, 8),
    slow.length > 0 && [make('h3', 'Outliers: median and max'), functionLinks(app, slow, 8)],
  ];
}

// `card` describes the selected path or call, and `span` is that call.
function showDetails(app, fn, card, span) {
  const panel = byId('details');
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = functions.length === 0;
  panel.classList.toggle('summary', !fn);
  fill(panel, fn ? functionDetails(app, fn, card, span) : summaryDetails(app));
  panel.scrollTop = 0;
  if (hadFocus) app.focusView();
}
