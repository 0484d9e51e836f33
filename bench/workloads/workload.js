// Parsing, objects, regular expressions, sorting, JSON and compiling, in ES5. The host calls round().
// It throws nothing, since not every tracer survives a longjmp.

var seed = 1;
function random(limit) {
  seed = (seed * 16807) % 2147483647;
  return seed % limit;
}

function formula(depth) {
  if (depth === 0) return random(2) ? 'x' : String(1 + random(9));
  return '(' + formula(depth - 1) + ' ' +
      '+-*'.charAt(random(3)) + ' ' + formula(depth - 1) + ')';
}

function Parser(text) {
  this.tokens = text.match(/\d+|[x()+*-]/g);
  this.position = 0;
}
Parser.prototype.next = function() {
  return this.tokens[this.position++];
};
Parser.prototype.parse = function() {
  var token = this.next();
  if (token !== '(')
    return function(x) {
      return token === 'x' ? x : parseInt(token, 10);
    };
  var left = this.parse(), operator = this.next(), right = this.parse();
  this.next();
  return function(x) {
    var a = left(x), b = right(x);
    return operator === '+' ? a + b : operator === '-' ? a - b : a * b;
  };
};

function formulasThatAgree(count) {
  var agreed = 0;
  for (var x = 0; x < count; x++) {
    var text = formula(4);
    if (new Parser(text).parse()(x) === new Function('x', 'return ' + text)(x)) agreed++;
  }
  return agreed;
}

function payroll(size) {
  var teams = ['kernel', 'tools', 'network', 'storage'], staff = [];
  for (var id = 0; id < size; id++) {
    staff.push(
        {id: id, name: 'user_' + random(1e6).toString(36), team: teams[random(4)], pay: random(9e5) / 100});
  }
  var totals = JSON.parse(JSON.stringify(staff))
                   .filter(function(person) {
                     return /[a-m]\w$/.test(person.name);
                   })
                   .sort(function(a, b) {
                     return a.pay - b.pay || a.id - b.id;
                   })
                   .reduce(function(sums, person) {
                     var team = person.team.replace(/^./, function(letter) {
                       return letter.toUpperCase();
                     });
                     sums[team] = (sums[team] || 0) + person.pay;
                     return sums;
                   }, {});
  return Object.keys(totals)
      .map(function(team) {
        return team + ':' + totals[team].toFixed(2);
      })
      .join();
}

function editDistance(a, b) {
  var previous = new Uint16Array(b.length + 1), i, j;
  for (j = 0; j <= b.length; j++) previous[j] = j;
  for (i = 1; i <= a.length; i++) {
    var row = new Uint16Array(b.length + 1);
    row[0] = i;
    for (j = 1; j <= b.length; j++) {
      row[j] = Math.min(row[j - 1] + 1, previous[j] + 1, previous[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
    }
    previous = row;
  }
  return previous[b.length];
}

function round(number) {
  return [number, formulasThatAgree(100), payroll(1200), editDistance(formula(4), formula(5))].join(' ');
}
