// The data that page_data.cc wrote, as objects that refer to each other.

const data = JSON.parse(byId('data').textContent);

// A table names its columns once, and lists the cells of all rows. One that is missing has no rows.
function rowsOf({columns, cells} = {
  cells: []
}) {
  const rows = [];
  for (let start = 0; start < cells.length; start += columns.length) {
    const row = {};
    columns.forEach((column, index) => row[column] = cells[start + index]);
    rows.push(row);
  }
  return rows;
}

function sumOf(items, valueOf) {
  return items.reduce((sum, item) => sum + valueOf(item), 0);
}

function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

function placeOf({file, line}) {
  return file.path && baseName(file.path) + (line ? `:${line}` : '');
}

// The name with ever fewer of its scopes: `a::b::c`, `b::c`, `c`. Its end tells the most.
function tailsOf(fn) {
  if (fn.tails) return fn.tails;
  fn.tails = [fn.name];
  let depth = 0;
  for (const {0: token, index} of fn.name.matchAll(/::|\boperator\b.*|[<({[]|[>)}\]]/g)) {
    if (token === '::' && depth === 0) fn.tails.push(fn.name.slice(index + 2));
    if (token.length === 1) depth += '<({['.includes(token) ? 1 : -1;
  }
  return fn.tails;
}

const files = data.files.map(file => ({...file, lines: new Map(rowsOf(file.lines).map(Object.values))}));

const functions = rowsOf(data.functions);
functions.forEach((fn, id) => {
  Object.assign(fn, {id, file: files[fn.file], callers: [], callees: [], matches: true});
  fn.place = fn.traced ? placeOf(fn) : 'not traced';
});
// An untraced target of a pointer has no figures of its own, as in `calltape report`.
const countedFunctions = functions.filter(fn => fn.calls !== null);
// These include functions that only samples know.
const listedFunctions = functions.filter(fn => fn.calls !== null || fn.cpu > 0);
const allCpuTime = sumOf(functions, fn => fn.cpu);
const allSelfTime = sumOf(countedFunctions, fn => fn.self);

// The bits of a function's `estimates`.
const TIME_COLUMNS = ['total', 'self', 'median', 'p99', 'max'];

function timeOf(fn, column) {
  return formatTime(fn[column], fn.estimates >> TIME_COLUMNS.indexOf(column) & 1);
}

const sites = rowsOf(data.sites).map(site => ({...site, file: files[site.file], edges: []}));
for (const edge of rowsOf(data.edges)) {
  Object.assign(
      edge, {caller: functions[edge.caller], callee: functions[edge.callee], site: sites[edge.site]});
  edge.caller?.callees.push(edge);
  edge.callee.callers.push(edge);
  edge.site?.edges.push(edge);
}

// Marks the functions whose name or file holds every word of the query, and counts them.
function matchFunctions(words) {
  for (const fn of functions) {
    fn.searchText ??= `${fn.name} ${fn.place}`.toLowerCase();
    fn.matches = words.every(word => fn.searchText.includes(word));
  }
  return sumOf(listedFunctions, fn => fn.matches);
}
