// What the page says about the run as a whole: the header, the warnings and the notes.

const endings = rowsOf(data.endings).sort((a, b) => b.failed - a.failed);
const waited = sumOf(threads, thread => sumOf(thread.waits, wait => wait.sum));
const waitNote =
    `Threads waited ${formatTime(waited)} for the recorder, and times include that. The timeline ` +
    'marks the waits in amber. A larger `record --backlog` helps.';

function showHeader() {
  const [program = 'calltape', ...words] = data.command;
  document.title = `${baseName(program)} – calltape`;
  fill(byId('command'), baseName(program), make('span.soft', words.map(word => ` ${word}`)));
  byId('command').title = data.command.join(' ');
  fill(byId('endings'), endings.map(({text, failed}) => make(failed ? 'p.failed' : 'p', withCode(text))));
  fill(
      byId('problems'), data.problems.map(sentence => make('p.notice', withCode(sentence))),
      waited > allSelfTime / 100 && make('p.notice', withCode(waitNote)),
      data.filters && make('p.notice.filters', 'Only the calls that pass ', make('code', data.filters)));
  const counted = (count, noun) => ({[count === 1 ? noun : `${noun}s`]: formatCount(count)});
  const totals = {
    duration: formatTime(data.to - data.from || data.duration),
    ...counted(sumOf(countedFunctions, fn => fn.calls), 'call'),
    ...counted(countedFunctions.length, 'function'),
    ...counted(threads.length, 'thread'),
  };
  fill(byId('totals'), figures(totals));
}

function timeNotes() {
  return [
    data.exact && 'Every call was timed.',
    !data.exact &&
        'The clock was read only where time may have passed, so short calls are placed by ' +
            'estimate, and ~ marks their times. `calltape record --exact` times every call.',
    waited > 0 && waitNote,
    countedFunctions.some(fn => fn.calls === 0) &&
        'A function with 0 calls was entered before the tape or the time range began.',
  ].filter(Boolean);
}

class Notes {
  constructor() {
    const started =
        new Date(data.start_unix_ms).toLocaleString('en-GB', {dateStyle: 'long', timeStyle: 'long'});
    const when = `Recorded on ${started}, for ${formatTime(data.duration)}.`;
    const losses = data.problems.length > 0 ? data.problems : ['No events were lost.'];
    const sections = {
      'The run': [when, ...endings.map(({text}) => text), ...losses],
      'Times': timeNotes(),
      'What this page leaves out': data.left_out.length > 0 ? data.left_out : ['Nothing.'],
    };
    for (const [title, sentences] of Object.entries(sections)) {
      byId('run-notes').append(make('h2', title), ...sentences.map(text => make('p', withCode(text))));
    }
  }

  update() {}
}
