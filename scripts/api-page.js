// Every export of every entry point, with its doc comment and its type as the compiler sees it.
import { readdirSync } from 'node:fs';
import ts from 'typescript';

const ENTRIES = {
  allot: 'index',
  'allot/node': 'node',
  'allot/testing': 'testing',
  'allot/bullmq': 'bullmq',
};
const PLUGINS = readdirSync('dist/plugins').filter((file) => file.endsWith('.d.ts'));
const FILES = [
  ...Object.values(ENTRIES).map((name) => `dist/src/${name}.d.ts`),
  ...PLUGINS.map((file) => `dist/plugins/${file}`),
];

const program = ts.createProgram(FILES, {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
});
const checker = program.getTypeChecker();
const { InTypeAlias, NoTruncation, UseAliasDefinedOutsideCurrentScope } = ts.TypeFormatFlags;

const resolved = (symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
const exportsOf = (file) =>
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
    .map(resolved);
const docOf = (symbol) =>
  ts
    .displayPartsToString(symbol.getDocumentationComment(checker))
    .replace(/\{@link (\w+)\}/g, '`$1`');
const isNamed = ({ name }) => !name.endsWith('default');
const isOurs = (node) => !node.getSourceFile().fileName.includes('node_modules');
const spelt = (type) =>
  checker.typeToString(
    type,
    undefined,
    InTypeAlias | NoTruncation | UseAliasDefinedOutsideCurrentScope,
  );

/** As it was written, but a type that is inferred from a schema is spelt out. */
function codeOf(symbol) {
  const { name, declarations } = symbol;
  const text = declarations
    .map((node) => node.getText().replace(/^(export )?(declare )?/, ''))
    .join('\n');
  if (ts.isTypeAliasDeclaration(declarations[0]) && text.includes('typeof'))
    return `type ${name} = ${spelt(checker.getDeclaredTypeOfSymbol(symbol))};`;
  if (!ts.isVariableDeclaration(declarations[0])) return text;
  return `const ${text.length < 400 ? text.replaceAll('import("zod")', 'z') : `${name}: z.ZodType`};`;
}

/** Adds our own types that a declaration names, since a user can come to depend on them too. */
function addMentioned(node, found) {
  const name = ts.isTypeReferenceNode(node)
    ? node.typeName
    : ts.isExpressionWithTypeArguments(node) && node.expression;
  const symbol = name && resolved(checker.getSymbolAtLocation(name));
  if (symbol && !(symbol.flags & ts.SymbolFlags.TypeParameter) && symbol.declarations.every(isOurs))
    found.add(symbol);
  ts.forEachChild(node, (child) => addMentioned(child, found));
}

const section = (title, doc, code) => `### ${title}\n\n${doc}\n\n\`\`\`ts\n${code}\n\`\`\`\n`;
const sectionsOf = (symbols) =>
  symbols
    .toSorted((a, b) => a.name.localeCompare(b.name, 'en'))
    .map((symbol) => section(symbol.name, docOf(symbol), codeOf(symbol)));

function pluginSection(file) {
  const factory = exportsOf(`dist/plugins/${file}`).find((symbol) => !isNamed(symbol));
  const [options] = checker.getTypeOfSymbol(factory).getCallSignatures()[0].parameters;
  const type = checker.getTypeOfSymbol(options);
  const given = checker.isTupleType(type) ? checker.getTypeArguments(type)[0] : type;
  const name = file.replace('.d.ts', '');
  return section(
    name,
    `[Its page](../plugins/${name}.md) explains the options.`,
    `type Options = ${spelt(checker.getNonNullableType(given))};`,
  );
}

export function apiPage() {
  const entries = Object.entries(ENTRIES).map(([name, file]) => [
    name,
    exportsOf(`dist/src/${file}.d.ts`),
  ]);
  for (const file of PLUGINS) {
    const named = exportsOf(`dist/plugins/${file}`).filter(isNamed);
    if (named.length > 0) entries.push([`allot/plugins/${file.replace('.d.ts', '')}`, named]);
  }
  const exported = entries.flatMap(([, symbols]) => symbols);
  const bare = exported.filter((symbol) => !docOf(symbol)).map(({ name }) => name);
  if (bare.length > 0) throw new Error(`These exports need a doc comment: ${bare.join(', ')}.`);
  const all = new Set(exported);
  for (const symbol of all) for (const node of symbol.declarations) addMentioned(node, all);

  return [
    '# API\n\nAll that the package exports. `npm run reference` writes this page.\n',
    ...entries.flatMap(([name, symbols]) => [`## ${name}\n`, ...sectionsOf(symbols)]),
    '## Types that these mention\n\nThey cannot be imported by name.\n',
    ...sectionsOf([...all].filter((symbol) => !exported.includes(symbol))),
    '## allot/plugins\n\nThe default export of each is a factory that takes these options.\n',
    ...PLUGINS.map(pluginSection),
  ].join('\n');
}
