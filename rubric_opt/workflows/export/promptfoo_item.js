// Gathers the judged fields, and spells them as rubric-opt does.
const text = (value) => typeof value === 'string'
  ? value.replace(/\r\n?/g, '\n').toWellFormed()
  : value == null ? '' : JSON.stringify(value, null, 1).replace(/,\n */g, ', ').replace(/\n */g, '');
const find = (field) => {
  if (field === 'output') return output;
  if (context.vars[`${field}_json`]) return JSON.parse(context.vars[`${field}_json`]);
  const name = fields[field].find((candidate) => Object.hasOwn(context.vars, candidate));
  if (name) return context.vars[name];
  if (field === 'input') return context.prompt.label === output ? '' : context.prompt.label;
  throw new Error(`The judge needs the var "${field}".`);
};
const item = Object.fromEntries(Object.keys(fields).map((field) => [field, text(find(field))]));
// Encoded twice, because llm-rubric decodes an output that is JSON.
return JSON.stringify(JSON.stringify(item));
