import { atLeast, atMost, figure, inFreshProcess, medians, printTable } from '../measure.js';

const [FEW, MANY] = [100_000, 1_000_000];
const drive = (...args) => inFreshProcess(new URL('drive.js', import.meta.url), ...args);

export default function benchServe() {
  const speeds = [
    ['One call at a time', 1, 5000],
    ['64 calls at a time', 64, 20_000],
  ].map(([title, lanes, tasks]) => {
    const [ours, echo] = medians(
      3,
      () => drive('serve', lanes, tasks / 5, tasks),
      () => drive('echo', lanes, tasks / 5, tasks),
    );
    return [title, figure(ours.calls), figure(echo.calls), atLeast(ours.calls / echo.calls)[0]];
  });
  printTable('Round trips a second', ['Measure', 'allot serve', 'A bare echo', 'Ratio'], speeds);

  const sizes = ['run', 'host', 'serve'].map((engine) => {
    const { before, after } = drive(engine, 64, FEW, MANY);
    const title = { run: 'host.run', host: 'prepare, acquire, report', serve: 'allot serve' };
    const megabytes = (bytes) => `${figure(bytes / 2 ** 20)} MB`;
    return [title[engine], megabytes(before), megabytes(after), ...atMost(after / before, 1.1)];
  });
  const header = ['Through', `${figure(FEW)} tasks`, `${figure(MANY)} tasks`, 'Ratio', 'Target'];
  printTable('Memory in use', header, sizes);
}
