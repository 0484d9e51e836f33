// Makes elements, whose text is never taken for markup, and listens to them.

function byId(id) {
  return document.getElementById(id);
}

// Children are nodes, strings, or arrays of those. Falsy ones are skipped.
function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

// make('p.soft.clip', 'text')
function make(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function makeButton(classes, onclick, ...children) {
  return Object.assign(make(`button${classes}`, children), {onclick});
}

// The tool's sentences quote commands in backticks.
function withCode(sentence) {
  return sentence.split(/`([^`]*)`/).map((part, index) => index % 2 ? make('code', part) : part);
}

function emptyState(title, sentence) {
  return make('div.empty', make('h2', title), make('p', withCode(sentence)));
}

// Puts a bar behind the node, unless it would be a sliver.
function withMeter(node, share) {
  if (share >= 0.02) node.classList.add('meter');
  node.style.setProperty('--share', share);
  return node;
}

function speak(text) {
  byId('spoken').textContent = text;
}

// Runs the action that is listed under a key, unless the key belongs to the browser.
function onKeys(element, actions) {
  element.addEventListener('keydown', event => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || action(event) === false) return;
    event.preventDefault();
    event.stopPropagation();
  });
}
