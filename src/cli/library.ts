// The command, as the library's build has it. See start.ts.
export { main } from './main.ts';
