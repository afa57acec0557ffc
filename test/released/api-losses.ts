// Compares two API reports as the compiler reads them, so that layout and order do not count.
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/cli.ts';

/** The names that a report uses and does not declare. */
const IMPORTS = `import type { z } from 'zod';
import type { Job, Worker, WorkerOptions as BullOptions } from 'bullmq';
import type { TracerProvider } from '@opentelemetry/api';
import type { Registry } from 'prom-client';
import type { AsyncParallelHook, AsyncSeriesBailHook, AsyncSeriesHook, AsyncSeriesWaterfallHook, SyncBailHook, SyncHook } from 'tapable';
declare const noOptions: z.ZodObject<{}>;
declare const meterSchema: z.ZodType<object, object>;
type JSONType = z.core.util.JSONType;
type OutcomeFunction = () => object;
type Growth<Amount> = { amount: Amount };
`;

/** A program gets these from allot, and at most hands them back. So they may gain members. */
const MADE_BY_ALLOT = ['Cluster', 'Group', 'Host', 'JobLease', 'Lease', 'PluginContext'];

/** Each declaration of a report. Those that a user can import have an `entry`. */
function declarationsIn(report) {
  return report.split(/^## /m).flatMap((section) => {
    const [entry] = section.split('\n', 1);
    return [...section.matchAll(/^### (\S+)$.*?^```ts\n(.*?)^```$/gms)].map(([, title, code]) => {
      const name = entry === 'allot/plugins' ? `${title.replaceAll('-', '_')}_options` : title;
      return {
        name,
        entry: entry.startsWith('allot') ? entry : undefined,
        code: code.replace(/^type Options\b/, `type ${name}`),
      };
    });
  });
}

function compile(...reports) {
  const files = new Map(
    reports.map((declarations, at) => [
      join(ROOT, `report-${at}.d.ts`),
      IMPORTS + declarations.map(({ code }) => code.replace(/^(?=\w)/gm, 'export ')).join(''),
    ]),
  );
  const options = { strict: true, module: ts.ModuleKind.NodeNext, types: ['node'] };
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => files.get(file) ?? ts.sys.readFile(file);
  const program = ts.createProgram([...files.keys()], options, host);
  const checker = program.getTypeChecker();
  const exports = [...files.keys()].map((file) => {
    const source = program.getSourceFile(file);
    // A name that the compiler cannot find would match anything.
    const unknown = program
      .getSemanticDiagnostics(source)
      .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' '))
      .filter((message) => /^(Cannot find|Duplicate)/.test(message));
    if (unknown.length > 0) throw new Error([...new Set(unknown)].join('\n'));
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(source));
    return new Map(symbols.map((symbol) => [symbol.name, symbol]));
  });
  return { checker, exports };
}

/**
 * What `after` has taken from `before`: an export, a member, a choice of a union, or the freedom to leave
 * out an argument or a field of one. A new field, choice, overload or optional argument is an addition.
 */
export function lossesBetween(before, after) {
  const reports = [before, after].map(declarationsIn);
  const { checker, exports } = compile(...reports);
  const isOptional = ({ flags }) => Boolean(flags & ts.SymbolFlags.Optional);
  const isObject = (type) =>
    type.isIntersection() ? type.types.some(isObject) : type.flags & ts.TypeFlags.Object;
  const isForeign = ({ symbol }) =>
    symbol?.declarations?.[0].getSourceFile().fileName.includes('node_modules') &&
    symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface);
  /** A type parameter stands for whatever it may be. */
  const choicesOf = (type) => {
    if (type.isUnion()) return type.types.flatMap(choicesOf);
    if (!(type.flags & ts.TypeFlags.Instantiable)) return [type];
    const bound = checker.getBaseConstraintOfType(type) ?? type.getDefault();
    return bound && bound !== type ? choicesOf(bound) : [checker.getUnknownType()];
  };
  const fewest = (lists) => lists.toSorted((a, b) => a.length - b.length)[0];
  const known = new Map();

  /** `isGiven` is true of what a user's program makes, and false of what it gets. */
  function lost(old, now, isGiven, place) {
    const key = [old.id, now.id, isGiven].join();
    if (!known.has(key)) {
      known.set(key, []);
      const name = old.aliasSymbol?.name ?? (old.isClassOrInterface() && old.symbol.name);
      const at = name && exports[0].has(name) ? name : place;
      const losses = choicesOf(old).flatMap((choice) => {
        const tried = choicesOf(now).map((one) => lostBy(choice, one, isGiven, at));
        return (
          fewest(tried.filter(Boolean)) ?? `${at} is no longer ${checker.typeToString(choice)}`
        );
      });
      known.set(key, losses);
    }
    return known.get(key);
  }

  /** Undefined if the two are not even of one kind. */
  function lostBy(old, now, isGiven, place) {
    if (old === now || (isGiven && now.flags & ts.TypeFlags.Unknown)) return [];
    if (!isObject(old) || !isObject(now))
      return !(now.flags & ts.TypeFlags.Unknown) && checker.isTypeAssignableTo(old, now)
        ? []
        : undefined;
    if (isGiven && MADE_BY_ALLOT.includes((old.aliasSymbol ?? old.symbol)?.name))
      return lost(old, now, false, place);
    const areLists = [old, now].map((type) => checker.isArrayLikeType(type));
    if (areLists[0] !== areLists[1]) return undefined;
    if (areLists[0])
      return lost(old.getNumberIndexType(), now.getNumberIndexType(), isGiven, place);
    if (isForeign(old)) {
      if (old.symbol !== now.symbol) return checker.isTypeAssignableTo(now, old) ? [] : undefined;
      const [was, is] = [old, now].map((type) => type.typeArguments ?? []);
      return was.flatMap((argument, at) => lost(argument, is[at], isGiven, place));
    }
    return [
      ...lostMembers(old, now, isGiven, place),
      ...old.getCallSignatures().flatMap((call) => {
        const tried = now.getCallSignatures().map((one) => lostInCall(call, one, isGiven, place));
        return fewest(tried) ?? `${place} can no longer be called`;
      }),
    ];
  }

  function lostMembers(old, now, isGiven, place) {
    const [was, is] = [old, now].map(
      (type) => new Map(type.getProperties().map((member) => [member.name, member])),
    );
    const [values, newValues] = [old, now].map((type) => type.getStringIndexType());
    const needed = [...is.values()].filter(
      (member) =>
        !isOptional(member) && (!was.has(member.name) || isOptional(was.get(member.name))),
    );
    return [
      ...[...was].flatMap(([name, member]) => {
        const [at, kept] = [`${place}.${name}`, is.get(name)];
        if (!kept) return `${at} is gone`;
        if (!isGiven && isOptional(kept) && !isOptional(member)) return `${at} may be missing`;
        return lost(checker.getTypeOfSymbol(member), checker.getTypeOfSymbol(kept), isGiven, at);
      }),
      ...(values ? lost(values, newValues ?? checker.getNeverType(), isGiven, `${place}[]`) : []),
      ...(isGiven ? needed.map(({ name }) => `${place}.${name} must be given`) : []),
    ];
  }

  function lostInCall(old, now, isGiven, place) {
    const needsMore = !isGiven && now.minArgumentCount > old.minArgumentCount;
    return [
      ...(needsMore ? [`${place} needs more arguments`] : []),
      ...old.parameters.flatMap((parameter, index) => {
        const at = `${place}(${parameter.name})`;
        const [was, is] = [old, now].map((call) => checker.getParameterType(call, index));
        if (is.flags & ts.TypeFlags.Any && is !== was) return `${at} is gone`;
        return lost(was, is, !isGiven, at);
      }),
      ...lost(old.getReturnType(), now.getReturnType(), isGiven, `${place}()`),
    ];
  }

  const typeOf = (symbol) =>
    symbol.flags & ts.SymbolFlags.Type
      ? checker.getDeclaredTypeOfSymbol(symbol)
      : checker.getTypeOfSymbol(symbol);
  const losses = reports[0]
    .filter(({ entry }) => entry)
    .flatMap(({ name, entry }) => {
      if (!reports[1].some((one) => one.name === name && one.entry === entry))
        return `${entry} no longer has ${name}`;
      const [old, now] = exports.map((symbols) => typeOf(symbols.get(name)));
      return lost(old, now, entry === 'allot/plugins', name);
    });
  return [...new Set(losses)];
}
