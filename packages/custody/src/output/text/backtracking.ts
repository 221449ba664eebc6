// An upper bound on the work of a RegExp, which cannot be interrupted once it runs.

const atomAndCount =
  /(\\[pPu]\{[^}]*\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\c[a-zA-Z]|\\k<[^>]*>|\\\d+|\\.|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]*>|[a-z-]*:))?|.)(?:([?*+]|\{\d+,?\d*\})\??)?/gsu

/** A bound on how often the atom repeats in the text. It takes one pass, since it only stops at ever longer runs. */
const longestRun = (atom: string, flags: string, text: string): number => {
  for (let [bound, from] = [8, 0]; ;) {
    const longer = new RegExp(`(?<!${atom})${atom}{${bound + 1},}`, `${flags}g`)
    longer.lastIndex = from
    const run = longer.exec(text)
    if (run === null) return bound
    bound = Math.ceil(run[0].length * 1.5)
    from = longer.lastIndex
  }
}

/** In how many ways a match can be tried from one place, given how often each single character can repeat. */
const ways = ({ source }: RegExp, repeats: (atom: string) => number): number => {
  const outer: Array<readonly [number, number]> = []
  // The ways through the open group's finished alternatives, and through its present one.
  let [finished, present] = [0, 1]
  // A last repeat that any count satisfies cannot fail once it has begun, so it is never tried again.
  const tried = /\(\?<?[=!]/.test(source) ? source : source.replace(/(?<=[^\\)])[*+](?=\)*$)/, "")
  for (const [, atom = "", count] of tried.matchAll(atomAndCount)) {
    if (atom.startsWith("(")) {
      outer.push([finished, present])
      ;[finished, present] = [0, 1]
    } else if (atom === "|") [finished, present] = [finished + present, 1]
    else if (atom === ")") {
      if (count !== undefined && count !== "?") return Infinity
      const group = finished + present + (count === "?" ? 1 : 0)
      ;[finished, present] = outer.pop() ?? [0, 1]
      present *= group
    } else if (/^\\[k1-9]/.test(atom)) return Infinity
    else if (count !== undefined) present *= count === "?" ? 2 : repeats(atom) + 1
  }
  return finished + present
}

/** About ten milliseconds of matching. */
const mostSteps = 5_000_000

/** Whether the RegExp is sure to be quick on each of the texts. It must have neither the `g` nor the `y` flag. */
export const isQuick = (pattern: RegExp, texts: ReadonlyArray<string>): boolean => {
  const { source, flags } = pattern
  // With `v` classes nest, and without `u` a `\p{2}` is a repeat. The analysis knows neither.
  if (flags.includes("v") || (!flags.includes("u") && /\\[pPu]\{/.test(source))) return false
  const length = texts.reduce((sum, text) => sum + text.length + 1, 0)
  const within = (repeats: (atom: string) => number): boolean =>
    length * ways(pattern, repeats) * Math.ceil(source.length / 64) <= mostSteps
  if (within(() => length)) return true
  // Where the words that it begins with are absent, it gets no further than those.
  const words = /^[\w :]+(?![?*{])/.exec(source)?.[0]
  const isDecisive = words !== undefined && !flags.includes("i") && !source.includes("|")
  if (isDecisive && !texts.some((text) => text.includes(words))) return true
  if (!within(() => 1)) return false
  const joined = texts.join("\n")
  return within((atom) => longestRun(atom, flags, joined))
}
