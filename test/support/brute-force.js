// Whether a shape fits a reference cluster in any way at all, by trying every way. It takes the least
// of a range, and leaves the cluster as it was.
import { beneath, isOpen, meets, WHOLE } from './reference-matcher.js';

/** With `grants`, only what those give may be used. */
export function fitsByBruteForce(request, { root, vertices }, grants) {
  const all = [...vertices.values()];
  const typeIs = (test) => new Set(all.filter(test).map(({ type }) => type));
  const [leafTypes, inNodeTypes] = [typeIs((one) => one.isLeaf), typeIs((one) => one.inNode)];
  const granted = grants && new Map(grants);
  const touched = new Set();
  for (const [vertex] of grants ?? []) for (let at = vertex; at; at = at.parent) touched.add(at);
  const used = new Map();
  const roomIn = (vertex, { isWhole }) => {
    const free = vertex.capacity - vertex.taken;
    return isWhole ? free : Math.min(free, (granted.get(vertex) ?? 0) - (used.get(vertex) ?? 0));
  };

  function taking(vertex, amount, next) {
    const book = (change) => {
      vertex.taken += change;
      used.set(vertex, (used.get(vertex) ?? 0) + change);
    };
    book(amount);
    const fits = next();
    book(-amount);
    return fits;
  }

  const placeAll = ([shape, ...rest] = [], scope, context, next) =>
    shape ? place(shape, scope, context, () => placeAll(rest, scope, context, next)) : next();

  function place(shape, scope, context, next) {
    const { type, count = 1, replicas = count, requires = [], with: inside } = shape;
    const times = replicas.min ?? replicas;
    const inSlot = context.inSlot || type === 'slot';
    if (type === 'slot' && !context.inNode && inside.every((part) => inNodeTypes.has(part.type))) {
      const node = { type: 'node', replicas, exclusive: false, with: inside };
      return place(node, scope, { ...context, inSlot }, next);
    }
    if (!type || type === 'slot') {
      const inner = { ...context, inSlot, carried: [...context.carried, ...requires] };
      const copies = (left) =>
        left === 0 ? next() : placeAll(inside, scope, inner, () => copies(left - 1));
      return copies(times);
    }

    const onNode = type === 'node' || inNodeTypes.has(type);
    const terms = [...(onNode ? context.carried : []), ...requires];
    const candidates = beneath(scope).filter(
      (vertex) =>
        vertex.type === type &&
        (context.isWhole || touched.has(vertex)) &&
        terms.every((term) => meets(vertex, term)),
    );
    if (leafTypes.has(type))
      return placeLeaves(candidates.filter(isOpen), Math.round(times * WHOLE), context, next);

    const inner = {
      ...context,
      inNode: context.inNode || onNode,
      carried: onNode ? [] : context.carried,
    };
    const enter = (vertex, then) => {
      if (!isOpen(vertex)) return false;
      if (inside && !(shape.exclusive ?? inSlot)) return placeAll(inside, vertex, inner, then);
      return (
        roomIn(vertex, context) === WHOLE &&
        beneath(vertex).every(({ taken }) => taken === 0) &&
        placeAll(inside, vertex, { ...inner, isWhole: true }, () => true) &&
        taking(vertex, WHOLE, then)
      );
    };
    const choose = (left, from) =>
      left === 0
        ? next()
        : candidates.some(
            (vertex, at) =>
              at >= from && enter(vertex, () => choose(left - 1, shape.replicas ? at : at + 1)),
          );
    return choose(times, 0);
  }

  /** The share goes on one leaf, and the rest goes a whole leaf or a GB at a time. */
  function placeLeaves(leaves, amount, context, next) {
    if (amount === 0) return next();
    const part = amount % WHOLE || WHOLE;
    const isLike = (a, b) =>
      a?.parent === b.parent &&
      a.attributes.colour === b.attributes.colour &&
      a.taken === b.taken &&
      roomIn(a, context) === roomIn(b, context);
    return leaves.some(
      (leaf, at) =>
        roomIn(leaf, context) >= part &&
        !isLike(leaves[at - 1], leaf) &&
        taking(leaf, part, () =>
          placeLeaves(part < WHOLE ? leaves : leaves.slice(at), amount - part, context, next),
        ),
    );
  }

  return placeAll([request], root, { isWhole: !grants, carried: [] }, () => true);
}
