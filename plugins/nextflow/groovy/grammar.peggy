// The Groovy of Nextflow configs. syntax.ts describes the tree that it builds.
//
// A bracket, operator or keyword commits the parser: what follows must parse, or it stops there.
// Nothing nested is thus read twice, so time is linear. A statement at which it stops is skipped
// if its end can be found, since Groovy has more syntax than bears on resources.
{{
  const PRECEDENCE = new Map(
    [
      '||', '&&', '|', '^', '&', '=~ ==~', '== != <=>', '< <= > >= in !in as instanceof !instanceof',
      '<< >> .. ..<', '+ -', '* / %',
    ].flatMap((operators, level) => operators.split(' ').map((operator) => [operator, level])),
  );
  const RESERVED = new Set(
    'as assert break case catch continue def else false finally for if in instanceof new null return switch throw true try while'.split(' '),
  );
  const ESCAPES = { b: '\b', f: '\f', n: '\n', r: '\r', s: ' ', t: '\t', '\n': '' };
  // peggy counts the braces in code, even those in strings.
  const [BRACE] = '{}';
  const CLOSERS = { '(': ')', '[': ']', '{': '}' };
}}

{
  const { source, deepest, mostSkipped, endOf, isNeeded, skipped } = options;
  /** The brackets that are open. Between round or square ones, a line break ends nothing. */
  const open = [];
  let depth = 0;

  /** Space is looked past many times, so each stretch is scanned once. peggy has no public way to advance. */
  function skipper(more) {
    const stretch = new RegExp(String.raw`(?:[ \t\f\u00A0${more}]+|\\\n|//[^\n]*|/\*[^]*?\*/)*`, 'y');
    let [from, to] = [-1, -1];
    return () => {
      if (peg$currPos !== from) {
        from = stretch.lastIndex = peg$currPos;
        stretch.test(input);
        to = stretch.lastIndex;
      }
      peg$savedPos = peg$currPos = to;
      if (input.startsWith('/*', to)) error('a comment is not closed.');
      return true;
    };
  }
  const [skipSpace, skipLines, skipGap] = ['', '\n', '\n;'].map(skipper);

  /** What `attempt` read, or else the error at which it stopped and the end of that statement. */
  let parsed, failure, failedUntil;
  let [failures, isHopeless] = [0, false];

  function attempt() {
    const before = { start: peg$currPos, brackets: open.length, depth };
    try {
      parsed = peg$parseEnded();
      failure = undefined;
      return parsed !== peg$FAILED;
    } catch (thrown) {
      isHopeless ||= !(thrown instanceof peg$SyntaxError) || depth > deepest || ++failures > mostSkipped;
      if (!isHopeless) failedUntil = endOf(input, before.start);
      if ((isHopeless ||= failedUntil === undefined)) throw thrown;
      [failure, peg$currPos, open.length, depth] = [thrown, before.start, before.brackets, before.depth];
      return false;
    }
  }

  const node = (type, fields) => {
    const { start, end } = location();
    return { type, ...fields, at: { source, line: start.line, start: start.offset, end: end.offset } };
  };
  const literal = (value) => node('literal', { value });
  /** Makes a node that was parsed as a tail span its head too. */
  const after = (head, tail, fields) => ({ ...tail, ...fields, at: { ...tail.at, start: head.at.start } });

  function climb(left, tails, least = 0, cursor = { next: 0 }) {
    const level = () => PRECEDENCE.get(tails[cursor.next]?.operator) ?? -1;
    while (level() >= least) {
      const own = level();
      const tail = tails[cursor.next++];
      if (tail.type === 'cast') left = after(left, tail, { operand: left });
      else {
        const right = climb(tail.right, tails, own + 1, cursor);
        left = after(left, { ...tail, at: { ...tail.at, end: right.at.end } }, { left, right });
      }
    }
    return left;
  }

  /** Named arguments are one map, which comes first. */
  function argumentsOf(items) {
    const entries = items.filter((item) => item.key);
    const plain = items.filter((item) => !item.key).map((item) => item.value);
    return entries.length > 0 ? [node('map', { entries }), ...plain] : plain;
  }

  /** `a.b(…)` and `b(…)` call by name. Anything else is a closure to call. */
  function called(callee, call) {
    if (callee.type === 'name') return after(callee, call, { name: callee.name });
    if (callee.type === 'property') {
      const { object, key, access } = callee;
      if (key.type === 'literal') return after(callee, call, { object, name: key.value, access });
    }
    return after(callee, call, { object: callee, name: 'call', access: '.' });
  }

  function template(parts) {
    return parts.every((part) => typeof part === 'string')
      ? literal(parts.join(''))
      : node('template', { parts });
  }
}

// A named rule keeps no list of what was expected, which makes parsing much faster.
File "config" = ("#!" [^\n]*)? @Statements (!. / Unexpected)

// Statements

Statements = Gap @(@Tried Gap)*
// The last choice is never taken. It keeps peggy from dropping the rule that `attempt` calls.
Tried
  = &{ return attempt(); } Read { return parsed; }
  / &{ return failure; } @Skipped
  / &{ return false; } @Ended
Ended = @Statement (_ &([\n;}] / !.) / _ &Case / AfterBlock / _ Unexpected)
  / !Case found:(Word / [^}]) { error(`${JSON.stringify(found)} is not expected here.`); }
// Code has moved the position. Taking the last character again shows peggy that a rule advances.
Read = &{ return peg$currPos--; } .

Skipped
  = target:Path _ "=" !"=" !{ return isNeeded(target); } _ value:Unread { return node('assign', { target, value }); }
  / Declarer name:Name _ "=" _ value:Unread { return node('declare', { name, value }); }
  / Declarer name:Name _ &"(" body:Unread { return node('function', { name, parameters: [], body: [body] }); }
  / &("@" / Declarer / Opener / Word|1.., "."| _ [({]) @Unread
  / . { throw failure; }
Opener = ("class" / "enum" / "interface" / "trait" / "assert" / "do" / "try") End
Unread = &{ peg$currPos = failedUntil; return true; } Read
  {
    const unread = node('unreadable', { problem: failure.message, line: failure.location.start.line });
    // A statement that is skipped takes the place of those that were skipped inside it.
    while (skipped.at(-1)?.at.start >= unread.at.start) skipped.pop();
    skipped.push(unread);
    return unread;
  }

Gap = &{ return skipGap(); }
AfterBlock = &{ return input[offset() - 1] === CLOSERS[BRACE]; }

Statement = !Case @(
    Import / If / Switch / Try / For / While / Jump / Assert / Selector / Function / Declaration
  / Command / Expression )

Block = "{" Opened @Statements Closing
Body = __ @(Block / Deeper one:Statement Shallower { return [one]; } / Unexpected)
Condition = __ ("(" / Unexpected) Opened __ @Operand Closing

Import = "import" End [^\n;]* { return literal(null); }

If = "if" End test:Condition yes:Body no:(Gap "else" End @Body)?
  { return node('if', { test, yes, no: no ?? [] }); }

Switch = "switch" End subject:Condition __ ("{" / Unexpected) Opened __ cases:SwitchCase* Closing
  { return node('switch', { subject, cases: cases.flat() }); }
SwitchCase = tests:("case" End __ @Operand|1.., __ "," __| / "default" End { return [undefined]; }) __ body:CaseBody
  { return tests.map((test, index) => ({ test, body: index === tests.length - 1 ? body : [] })); }
CaseBody
  = "->" body:Body Gap { return [...body, node('jump', { how: 'break', value: literal(null) })]; }
  / (":" / Unexpected) @Statements
Case = "case" End / "default" _ (":" / "->")

Try = "try" End body:Body catches:(__ @Catch)* last:(__ "finally" End @Body)?
  { return node('try', { body, catches, last: last ?? [] }); }
Catch = "catch" End __ "(" __ types:(@Type|1.., __ "|" __| __ &Word)? name:Word __ ")" body:Body
  { return { types: types ?? [], name, body }; }

For
  = "for" End __ "(" __ (Type _ &(Word _ ("in" End / ":")))? name:Word __ ("in" End / ":") __
    items:Operand __ (")" / Unexpected) body:Body
    { return node('for', { name, items, body }); }
  / "for" End __ "(" Opened __ first:(Declaration / Expression)? __ (";" / Unexpected) __
    test:Expression? __ (";" / Unexpected) __ step:Expression? Closing body:Body
    { return node('while', { first: first ?? undefined, test: test ?? literal(true), step: step ?? undefined, body }); }
While = "while" End test:Condition body:Body { return node('while', { test, body }); }

Jump = how:("return" / "throw" / "break" / "continue") End _ value:Expression?
  { return node('jump', { how, value: value ?? literal(null) }); }
  / "yield" End _ ![=.] value:Expression { return node('jump', { how: 'break', value }); }

Assert = "assert" End _ test:Operand (_ [:,] __ Operand)?
  { return node('if', { test, yes: [], no: [node('jump', { how: 'throw', value: literal('the assertion failed') })] }); }

Selector = by:("withLabel" / "withName") _ ":" __ pattern:(String / BarePattern / Unexpected) body:Body
  { return node('selector', { by, pattern, body }); }
BarePattern = [^ \t\n{}]+ { return literal(text()); }

Function = Declarer name:Name _ "(" __ parameters:Parameters __ ")" __ body:Block
  { return node('function', { name, parameters, body }); }
Parameters = Parameter|.., __ "," __|
Parameter = (Type _ &Name)? name:Name fallback:(_ "=" !"=" __ @(Number / Keyword / Quoted))?
  { return { name, fallback: fallback ?? undefined }; }

Declaration
  = "def" _ "(" __ names:Name|1.., __ "," __| __ ")" _ "=" __ value:Operand
    { return node('unpack', { names, value }); }
  / cast:Declarer name:Name value:(_ "=" __ @Operand / &(_ ([\n;}] / !.)) { return literal(null); })
    { return node('declare', { name, value: /^(int|long)$/.test(cast) ? node('cast', { operand: value, operator: 'as', to: cast }) : value }); }
Declarer
  = (("def" / "final" / "static" / "var") End _)+ @(@Type _ &Name)?
  / &(Primitive / (Word ".")* [A-Z]) @Type _ &Name
Primitive = ("int" / "long" / "float" / "double" / "boolean" / "void") End
Type = @$Word|1.., "."| ("<" [A-Za-z0-9_.,? ]* ">")? "[]"?

/** A call without brackets, as in `includeConfig 'base.config'`. */
Command = callee:Path [ \t]+ !(("in" / "as" / "instanceof") End / "!=" / "!in" "stanceof"? End) &[A-Za-z0-9_$'"!]
  items:Item|1.., _ "," __| { return called(callee, node('call', { args: argumentsOf(items) })); }
Path = head:Variable tails:("." key:WordLiteral { return node('property', { key, access: '.' }); })*
  { return tails.reduce((object, tail) => after(object, tail, { object }), head); }

// Expressions

Operand = Deeper @(Expression / Unexpected) Shallower
Tight = Deeper @(Unary / Unexpected) Shallower

Expression = target:Conditional rest:(_ @$(("**" / "<<" / [-+*/%?])? "=") ![=~] __ @Operand)?
  {
    if (!rest) return target;
    const [sign, right] = rest;
    const operator = sign === '?=' ? '?:' : sign.slice(0, -1);
    return node('assign', { target, value: operator ? node('binary', { operator, left: target, right }) : right });
  }

Conditional = test:Binary rest:(
    __ "?:" __ right:Operand { return node('binary', { operator: '?:', right }); }
  / __ "?" !"=" __ yes:Operand __ (":" / Unexpected) __ no:Operand { return node('ternary', { yes, no }); }
  )?
  { return !rest ? test : after(test, rest, rest.type === 'binary' ? { left: test } : { test }); }

Binary = head:Unary tails:(
    Space @(operator:("as" / "instanceof" / "!instanceof") End __ to:Type { return node('cast', { operator, to }); })
  / (__ &("&&" / "||") / Space) @(operator:Operator __ right:Tight { return node('binary', { operator, right }); })
  )* { return climb(head, tails); }
Operator = $(
    "||" / "&&" / "==~" / "=~" / "==" / "!=" / "<=>" / "<=" / ">=" / "..<" / ".." / "!"? "in" End
  / ("<<" / ">>" / !"->" [-+*/%<>|^&]) !("=" / "*") )

Unary
  = operator:[-+!~] _ operand:Tight { return node('unary', { operator, operand }); }
  / "(" _ to:$Primitive _ ")" _ operand:Tight { return node('cast', { operator: 'as', to, operand }); }
  / left:Postfix right:(_ "**" !"=" __ @Tight)?
    { return right ? node('binary', { operator: '**', left, right }) : left; }

Postfix = head:Primary tails:Tail* step:("++" / "--")?
  {
    const target = tails.reduce((object, tail) => tail.type === 'call' ? called(object, tail) : after(object, tail, { object }), head);
    if (!step) return target;
    return node('assign', { target, postfix: true, value: node('binary', { operator: step[0], left: target, right: literal(1) }) });
  }
Tail
  = __ @(access:("?." / "*." / "." !"." { return '.'; }) __ key:(WordLiteral / String / Unexpected) { return node('property', { key, access }); })
  / _ "[" Opened __ key:Operand Closing { return node('index', { key }); }
  / _ args:Arguments last:(_ @Closure)? { return node('call', { args: last ? [...args, last] : args }); }
  / __ last:Closure { return node('call', { args: [last] }); }

Arguments = "(" Opened items:Items Closing { return argumentsOf(items); }
Items = __ @Item|.., __ "," __| (__ ",")?
Item
  = key:WordLiteral _ ":" __ value:Operand { return { key, value }; }
  / "*" __ value:Operand { return { value: node('unary', { operator: '*', operand: value }) }; }
  / first:Expression value:(__ ":" __ @Operand)? { return value ? { key: first, value } : { value: first }; }

Primary = Number / String / Slashy / Keyword / New / Switch / Variable / Group / Collection / Closure

Group = "(" Opened __ inner:(Expression / Unexpected) Closing
  { return { ...inner, at: { ...inner.at, ...range(), source } }; }

Collection
  = "[" __ ":" __ "]" { return node('map', { entries: [] }); }
  / "[" Opened items:Items Closing
    { return items.length > 0 && items.every((item) => item.key) ? node('map', { entries: items }) : node('list', { items: argumentsOf(items) }); }

Closure = "{" Opened parameters:(__ @Parameters __ "->")? body:Statements Closing
  { return node('closure', { parameters: parameters ?? [{ name: 'it' }], body }); }

New = "new" End _ name:(Type / Unexpected) _ args:(Arguments / Unexpected) { return node('new', { name, args }); }

Variable = name:Name { return node('name', { name }); }
Keyword = word:("true" / "false" / "null") End { return literal(JSON.parse(word)); }
Number
  = "0" [xX] [0-9a-fA-F]+ { return literal(Number(text())); }
  / digits:$(([0-9] [0-9_]* ("." [0-9]+)? / "." [0-9]+) ([eE] [-+]? [0-9]+)?) ([lLgGdDfFiI] End)?
  { return literal(Number(digits.replaceAll('_', ''))); }

// Text

String
  = Quoted
  / '"""' parts:($[^"\\$]+ / !'"""' @'"' / Escape / Interpolation / "$")* ('"""' / Unclosed) { return template(parts); }
  / '"' parts:($[^"\\$\n]+ / Escape / Interpolation / "$")* ('"' / Unclosed) { return template(parts); }
Quoted
  = "'''" parts:($[^'\\]+ / !"'''" @"'" / Escape)* ("'''" / Unclosed) { return template(parts); }
  / "'" parts:($[^'\\\n]+ / Escape)* ("'" / Unclosed) { return template(parts); }
Slashy = "/" parts:($[^/\\$]+ / "\\" @"/" / Interpolation / [\\$])+ ("/" / Unclosed) { return template(parts); }

Escape
  = "\\u" digits:$[0-9a-fA-F]|4| { return String.fromCharCode(parseInt(digits, 16)); }
  / "\\" char:. { return ESCAPES[char] ?? (/['"\\$]/.test(char) ? char : text()); }
Interpolation
  = "$" body:Block { return body; }
  / "$" head:(PlainWord { return node('name', { name: text() }); })
    tails:("." key:(PlainWord { return literal(text()); }) { return node('property', { key, access: '.' }); })*
    { return [tails.reduce((object, tail) => after(object, tail, { object }), head)]; }

// Words and space

Name = @word:Word !{ return RESERVED.has(word); }
WordLiteral = Word { return literal(text()); }
Word = $([A-Za-z_$\u00C0-\u1FFF] Letter*)
PlainWord = [A-Za-z_] [A-Za-z0-9_]*
Letter = [A-Za-z0-9_$\u00C0-\u1FFF]
End = !Letter

_ = &{ return skipSpace(); }
__ = &{ return skipLines(); }
Space = &{ return open.length > 0 && open.at(-1).bracket !== BRACE; } __ / _

// Commitment

Opened = Deeper { open.push({ bracket: input[offset() - 1], line: location().start.line }); }
Closing = Shallower __ (char:. &{ return char === CLOSERS[open.at(-1).bracket]; } { open.pop(); } / Unexpected)
Deeper = "" { if (++depth > deepest) error(`this is nested more than ${deepest} deep.`); }
Shallower = "" { depth--; }

Unclosed = "" { error('a string is not closed.'); }
Unexpected
  = found:(Word / [^\n]) { error(`${JSON.stringify(found)} is not expected here.`); }
  / "\n" { error('the line ends too soon.'); }
  / "" {
      const last = open.at(-1);
      error(last ? `the ${last.bracket} of line ${last.line} is not closed.` : 'the file ends too soon.');
    }
