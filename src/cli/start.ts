// The command is built with a copy of allot and zod inside, which starts quickly. A user's
// own module imports the library instead, so a command that may load one runs on the library too.
import { mayLoadUsersCode } from './users-code.ts';

/** As Node exits when a module's `await` never ends. */
const UNFINISHED = 13;
process.on('exit', () => (process.exitCode ??= UNFINISHED));

// The build points the first import at the library.
const loading = mayLoadUsersCode(process.argv.slice(2))
  ? import('./library.ts')
  : import('./main.ts');
void loading.then(({ main }) => main());
