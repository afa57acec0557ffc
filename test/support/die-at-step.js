// Loaded into a driver, it kills that just before its Nth change to a file or message to its launcher.
import { ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { writeFileSync } = fs;
const die = () => process.kill(process.pid, 'SIGKILL');
let left = Number(process.env.DIE_AT_STEP);
const counting = (act) =>
  function (...args) {
    if (--left === 0) die();
    return act.apply(this, args);
  };

for (const name of ['writeFileSync', 'mkdirSync', 'renameSync', 'ftruncateSync'])
  fs[name] = counting(fs[name]);
syncBuiltinESMExports();

// oxlint-disable-next-line typescript/unbound-method
const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function (options) {
  const result = spawn.call(this, options);
  if (!this.send) return result;
  const send = this.send.bind(this);
  this.send = counting((message) => {
    // With HOLD_LAUNCHER, the order is on its way when the driver dies, and is carried out only later.
    if (process.env.HOLD_LAUNCHER) {
      this.kill('SIGSTOP');
      writeFileSync(process.env.HOLD_LAUNCHER, `${this.pid}`);
    }
    send(message);
    if (--left === 0 || process.env.HOLD_LAUNCHER) die();
  });
  return result;
};
