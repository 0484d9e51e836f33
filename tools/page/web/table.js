// The table of functions. Only the rows in view are elements.

const TABLE_ROW_HEIGHT = 30;
const TABLE_COLUMNS = {
  name: ['Function', ''],
  calls: ['Calls', 'Calls that began on the tape'],
  total: ['Total', 'Time on a stack, summed over threads. Recursion counts once.'],
  self: ['Self', 'Total, less the time in callees'],
  ...allCpuTime > 0 && {cpu: ['CPU', 'Time on a processor in its own code, by samples']},
  median: ['Median', 'Of single calls'],
  p99: ['p99', 'Of single calls'],
  max: ['Max', 'The slowest call'],
};

class FunctionTable {
  constructor(app) {
    this.app = app;
    this.grid = byId('table');
    if (countedFunctions.length === 0) {
      fill(byId('functions'), noCalls());
      return;
    }
    this.headings = Object.entries(TABLE_COLUMNS).map(([column, [label, title]]) => {
      const button = Object.assign(makeButton('', () => this.sortBy(column), label), {title});
      const heading = make(`div.${column}${column === 'name' ? '' : '.number'}`, button);
      heading.role = 'columnheader';
      return {column, heading};
    });
    fill(byId('table-head'), this.headings.map(({heading}) => heading));
    this.grid.addEventListener('scroll', () => this.drawRows());
    new ResizeObserver(() => this.drawRows()).observe(this.grid);
    const page = () => Math.floor(this.grid.clientHeight / TABLE_ROW_HEIGHT) - 2;
    onKeys(this.grid, {
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      PageDown: () => this.move(page()),
      PageUp: () => this.move(-page()),
      Home: () => this.move(-Infinity),
      End: () => this.move(Infinity),
      Enter: event => event.target === this.grid && app.showSlowest(app.selected ?? this.rows[0]),
    });
    this.sortBy('total');
  }

  // Names ascend and numbers descend, and a second click turns that round.
  sortBy(column) {
    this.ascending = column === this.column ? !this.ascending : column === 'name';
    this.column = column;
    const sign = this.ascending ? 1 : -1;
    const compare = (a, b) => a < b ? -1 : Number(a > b);
    const key = column === 'name' ? fn => fn.lowerName ??= fn.name.toLowerCase() : fn => fn[column] ?? -1;
    this.sorted =
        listedFunctions.toSorted((a, b) => sign * compare(key(a), key(b)) || compare(a.name, b.name));
    for (const {column: other, heading} of this.headings) {
      heading.ariaSort = other !== column ? null : this.ascending ? 'ascending' : 'descending';
    }
    this.words = null;
    this.update();
  }

  update() {
    if (!this.sorted) return;
    if (this.words !== this.app.words) this.grid.scrollTop = 0;
    this.words = this.app.words;
    this.rows = this.sorted.filter(fn => fn.matches);
    this.grid.ariaRowCount = this.rows.length + 1;
    byId('table-body').style.height = `${this.rows.length * TABLE_ROW_HEIGHT}px`;
    const estimates = data.exact ? '' : ' ~ marks an estimate.';
    byId('table-status').textContent =
        `${countOf(this.rows.length, 'function')}. Click one to see its slowest call.${estimates}`;
    this.drawRows();
  }

  drawRows() {
    const first = Math.max(Math.floor(this.grid.scrollTop / TABLE_ROW_HEIGHT) - 10, 0);
    const visible = this.rows.slice(first, first + Math.ceil(this.grid.clientHeight / TABLE_ROW_HEIGHT) + 20);
    const rows = visible.map((fn, offset) => this.makeRow(fn, first + offset));
    fill(byId('table-body'), rows.length > 0 ? rows : noMatches('function'));
    this.grid.setAttribute('aria-activedescendant', `function-${this.app.selected?.id}`);
  }

  makeRow(fn, index) {
    const name = make('div.name', functionName(fn), make('span.place.clip.soft', fn.place));
    name.title = fn.full_name || fn.name;
    const times = Object.keys(TABLE_COLUMNS).slice(2).map(column => {
      if (column === 'cpu')
        return withMeter(make('div.number.cpu', formatTime(fn.cpu || null)), fn.cpu / allCpuTime);
      const cell = make(`div.number.${column}`, timeOf(fn, column));
      return column === 'total' || column === 'self' ? withMeter(cell, fn[column] / allSelfTime) : cell;
    });
    const row = make(
        'div.row', name, make('div.number.calls', fn.calls === null ? '–' : formatCount(fn.calls)), times);
    for (const cell of row.children) cell.role = 'gridcell';
    row.style.top = `${index * TABLE_ROW_HEIGHT}px`;
    return Object.assign(row, {
      id: `function-${fn.id}`,
      role: 'row',
      ariaRowIndex: index + 2,
      ariaSelected: fn === this.app.selected,
      onclick: () => this.app.showSlowest(fn),
    });
  }

  move(steps) {
    const index = clamp(this.rows.indexOf(this.app.selected) + steps, 0, this.rows.length - 1);
    const top = index * TABLE_ROW_HEIGHT;
    const room = this.grid.clientHeight - byId('table-head').offsetHeight - TABLE_ROW_HEIGHT;
    this.grid.scrollTop = clamp(this.grid.scrollTop, top - room, top);
    this.grid.focus();
    this.app.select(this.rows[index]);
  }
}
