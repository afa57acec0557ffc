// The matching rules of docs/reference/shapes.md, written as plainly as possible: a tree of objects, walked
// in full for every question. It shares no code with allot, and the core is tested against it.
// Sizes are counts of GB, ranges are { min, max, operand }, and terms are { field, match | exists }.
// Amounts are kept in thousandths, so that sums of shares are exact.

export const WHOLE = 1000;

export class ReferenceCluster {
  #types = new Map();
  #log = [];
  vertices = new Map();

  constructor({ resources }) {
    this.root = { path: '', attributes: {}, children: [] };
    this.#grow(this.root, [{ type: 'cluster', with: resources }], {});
  }

  #grow(parent, entries, numbers) {
    for (const { type, count = 1, size, attributes, with: inside = [] } of entries) {
      for (let i = 0; i < count; i++) {
        numbers[type] = (numbers[type] ?? -1) + 1;
        const capacity = WHOLE * (size ? parseInt(size) : 1);
        const vertex = {
          type,
          parent,
          capacity,
          sized: !!size,
          isLeaf: inside.length === 0,
          taken: 0,
          drained: false,
          children: [],
        };
        vertex.path = `${parent.path}/${type}${numbers[type]}`;
        vertex.attributes = { ...parent.attributes, ...attributes };
        vertex.inNode = parent.type === 'node' || parent.inNode;
        parent.children.push(vertex);
        this.vertices.set(vertex.path, vertex);
        const known = this.#types.get(type);
        this.#types.set(type, {
          leaf: inside.length === 0 && known?.leaf !== false,
          inNode: vertex.inNode || known?.inNode,
        });
        this.#grow(vertex, inside, type === 'node' ? {} : numbers);
      }
    }
  }

  /** The greedy match. Returns [vertex, amount] pairs, or undefined. */
  allocate(shape, strategy = 'first') {
    const grants = this.#match(shape, strategy);
    return grants || strategy === 'first' ? grants : this.#match(shape, 'first');
  }

  #match(shape, strategy) {
    const attempt = (limit) => {
      this.#log = [];
      const context = { strategy, limit, inSlot: false, inNode: false, carried: [] };
      return this.#place(shape.type ? { with: [shape] } : shape, this.root, context)
        ? this.#log
        : undefined;
    };
    const greedy = attempt(Infinity);
    if (greedy || !JSON.stringify(shape).includes('"min"')) return greedy;

    let [fitting, failing] = [0, 2 ** 40];
    for (
      let limit = 1;
      limit > fitting;
      limit = Math.min(2 * limit, Math.floor((fitting + failing) / 2))
    ) {
      if (attempt(limit)) fitting = limit;
      else failing = limit;
      this.#undo(0);
    }
    return fitting ? attempt(fitting) : undefined;
  }

  release(grants) {
    for (const [vertex, amount] of grants) vertex.taken -= amount;
  }

  #take(vertex, amount) {
    vertex.taken += amount;
    this.#log.push([vertex, amount]);
  }

  #undo(length) {
    this.release(this.#log.splice(length));
  }

  #place(shape, scope, context) {
    const count = shape.replicas ?? shape.count ?? 1;
    const {
      min,
      max = Infinity,
      operand = 1,
    } = typeof count === 'number' ? { min: count, max: count } : count;
    const acceptable = (n) => (n < min ? 0 : n === Infinity ? n : n - ((n - min) % operand));
    const start = this.#log.length;
    const got = acceptable(
      this.#fill(shape, scope, acceptable(Math.min(max, Math.max(min, context.limit))), context),
    );
    this.#undo(start);
    return got > 0 && this.#fill(shape, scope, got, context) === got;
  }

  #placeAll(shapes = [], scope, context) {
    const start = this.#log.length;
    const key = (shape) => [
      this.#depth(shape),
      bulk(shape),
      this.#termsFor(shape, context).length > 0,
    ];
    const ordered = shapes
      .map((shape) => this.#withinNodes(shape, context))
      .sort(
        (a, b) =>
          key(b)
            .map((part, i) => part - key(a)[i])
            .find(Boolean) ?? 0,
      );
    if (ordered.every((shape) => this.#place(shape, scope, context))) return true;
    this.#undo(start);
    return false;
  }

  /** Rule 6, for slots whose contents all lie in nodes. */
  #withinNodes(shape, context) {
    if (
      shape.type !== 'slot' ||
      context.inNode ||
      shape.with.some(({ type }) => !this.#types.get(type)?.inNode)
    )
      return shape;
    return {
      type: 'node',
      replicas: shape.count ?? 1,
      with: shape.with,
      exclusive: false,
      fromSlot: true,
    };
  }

  #depth({ type, with: inside = [] }) {
    return this.#types.get(type)?.leaf
      ? 0
      : 1 + Math.max(0, ...inside.map((child) => this.#depth(child)));
  }

  #onNode({ type }) {
    return type === 'node' || !!this.#types.get(type)?.inNode;
  }

  #termsFor(shape, { carried }) {
    return [...(this.#onNode(shape) ? carried : []), ...(shape.requires ?? [])];
  }

  #fill(shape, scope, wanted, context) {
    let got = 0;
    if (!shape.type || shape.type === 'slot') {
      const inner = {
        ...context,
        inSlot: context.inSlot || !!shape.type,
        carried: [...context.carried, ...(shape.requires ?? [])],
      };
      while (got < wanted && this.#placeAll(shape.with, scope, inner)) got++;
      return got;
    }

    const terms = this.#termsFor(shape, context);
    const candidates = beneath(scope).filter(
      (vertex) => vertex.type === shape.type && terms.every((term) => meets(vertex, term)),
    );
    if (this.#types.get(shape.type)?.leaf) {
      return this.#takeLeaves(candidates.filter(isOpen), Math.round(wanted * WHOLE)) / WHOLE;
    }

    const onNode = this.#onNode(shape);
    const ranked = onNode && !context.inNode && context.strategy !== 'first';
    const inner = {
      ...context,
      inNode: context.inNode || onNode,
      inSlot: context.inSlot || shape.fromSlot,
      carried: onNode ? [] : context.carried,
    };
    const exclusive = !shape.with || (shape.exclusive ?? context.inSlot);
    const sign = context.strategy === 'pack' ? 1 : -1;
    const rankOf = (vertex) => (ranked ? sign * this.#freeShare(vertex) : 0);
    const ranks = candidates.map(rankOf);
    while (got < wanted && candidates.length > 0) {
      const best = ranked ? ranks.indexOf(Math.min(...ranks)) : 0;
      const entered = this.#enter(shape, candidates[best], exclusive, inner);
      if (entered) got++;
      if (entered && shape.replicas) ranks[best] = rankOf(candidates[best]);
      else for (const list of [candidates, ranks]) list.splice(best, 1);
    }
    return got;
  }

  /** Whole leaves in their order, and then the share from the fullest leaf that has room for it. */
  #takeLeaves(leaves, wanted) {
    const share = leaves[0]?.sized ? 0 : wanted % WHOLE || 0;
    let got = 0;
    for (const leaf of leaves.filter(({ sized, taken }) => sized || taken === 0)) {
      const amount = Math.min(leaf.capacity - leaf.taken, wanted - share - got);
      if (amount > 0) this.#take(leaf, amount);
      got += amount;
    }
    const [fullest] = leaves
      .filter(({ taken }) => taken + share <= WHOLE)
      .sort((a, b) => b.taken - a.taken);
    if (share === 0 || !fullest) return got;
    this.#take(fullest, share);
    return got + share;
  }

  #enter(shape, vertex, exclusive, context) {
    if (!isOpen(vertex) || (exclusive && beneath(vertex).some((part) => part.taken > 0)))
      return false;
    const start = this.#log.length;
    if (!this.#placeAll(shape.with, vertex, context)) return false;
    if (exclusive) {
      this.#undo(start);
      this.#take(vertex, WHOLE);
    }
    return true;
  }

  #freeShare(vertex) {
    const parts = beneath(vertex);
    const shares = [...this.#types].flatMap(([type, { leaf }]) => {
      const leaves = leaf ? parts.filter((part) => part.type === type) : [];
      const free = sum(leaves.filter(isOpen).map((part) => part.capacity - part.taken));
      return leaves.length > 0 ? free / sum(leaves.map((part) => part.capacity)) : [];
    });
    return shares.length > 0 ? sum(shares) / shares.length : 1;
  }
}

function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

function bulk({ count = 1, replicas = count, with: inside = [] }) {
  return (replicas.min ?? replicas) * (sum(inside.map(bulk)) || 1);
}

export function beneath(vertex) {
  return (vertex.beneath ??= vertex.children.flatMap((child) => [child, ...beneath(child)]));
}

export function isOpen(vertex) {
  return !vertex || (!vertex.drained && (vertex.isLeaf || !vertex.taken) && isOpen(vertex.parent));
}

export function meets({ attributes }, { field, match, exists }) {
  return exists === undefined ? attributes[field] === match : exists === field in attributes;
}
