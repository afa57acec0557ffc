// Compiles assembly/ and inlines it as base64, which Node and every bundler load with no settings.
import { readFileSync, writeFileSync } from 'node:fs';
import asc from 'assemblyscript/asc';

const { error } = await asc.main([], { stdout: process.stdout, stderr: process.stderr });
if (error) throw error;

const base64 = readFileSync('build/core.wasm', 'base64');
writeFileSync('src/cluster/wasm.generated.ts', `export const WASM: string = '${base64}';\n`);
