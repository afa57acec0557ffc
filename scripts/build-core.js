// Compiles assembly/ and inlines it as base64, which Node and every bundler load with no settings.
// With it go the types of its functions and the values of its constants, as the compiler knows them.
import { readFileSync, writeFileSync } from 'node:fs';
import { instantiateSync } from '@assemblyscript/loader';
import { ElementKind } from 'assemblyscript';
import asc from 'assemblyscript/asc';
import binaryen from 'assemblyscript/binaryen';

/** Node 20 inlines no call within WebAssembly, and the compiler inlines only the smallest functions. */
function afterCompile(module) {
  binaryen.setOptimizeLevel(3);
  binaryen.setShrinkLevel(0);
  module.optimize();
  binaryen.setFlexibleInlineMaxSize(400);
  binaryen.setAllowInliningFunctionsWithLoops(true);
  module.runPasses(['inlining-optimizing']);
}

let program;
const { error } = await asc.main([], {
  stdout: process.stdout,
  stderr: process.stderr,
  transforms: [{ afterInitialize: (initialized) => void (program = initialized), afterCompile }],
});
if (error) throw error;

/** The compiler's own bindings describe wrappers, which cost more than a match. These are the bare calls. */
function methodOf(name, prototype) {
  const { parameterTypes, returnType } = program.resolver.resolveFunction(prototype).signature;
  const parameters = prototype.functionTypeNode.parameters.map(
    ({ name: { text } }, at) =>
      `${text}: ${parameterTypes[at].isBooleanValue ? 'boolean' : 'number'}`,
  );
  const result = { bool: '0 | 1', void: 'void' }[returnType.toString()] ?? 'number';
  return `  ${name}(${parameters.join(', ')}): ${result};`;
}

/** The loader gathers the members of an enum into an object. */
function constantOf(name, exported) {
  const isEnum = !(exported instanceof WebAssembly.Global);
  const value = JSON.stringify(exported, (_, one) =>
    one instanceof WebAssembly.Global ? one.value : one,
  );
  return `export const ${name} = ${value}${isEnum ? ' as const' : ''};`;
}

const binary = readFileSync('build/core.wasm');
const { exports } = instantiateSync(binary);
const boundary = [...program.filesByName.get('assembly/index').exports];
const isFunction = ([, { kind }]) => kind === ElementKind.FunctionPrototype;
const lines = [
  '/** The exports of assembly/index.ts, which documents them. */',
  'export interface Core {',
  ...boundary.filter(isFunction).map((entry) => methodOf(...entry)),
  '}',
  ...boundary.filter((one) => !isFunction(one)).map(([name]) => constantOf(name, exports[name])),
  `export const WASM: string = '${binary.toString('base64')}';`,
];
writeFileSync('src/cluster/wasm.generated.ts', `${lines.join('\n')}\n`);
