// How wide a character is, and which characters share a cell.
import type { IUnicodeVersionProvider, Terminal } from "@xterm/headless"

/** Longer than any real character, such as a family emoji. */
const longestCluster = 32
/** The bit of a character's properties which says that it joins the cell before it. */
const JOINS = 1

/**
 * The addon's tables end at Unicode 13. A character of one of these kinds is looked up as an old one of the same kind:
 * a combining mark, an emoji, or anything else that is wide. The runtime knows all but the wide symbols.
 */
const kinds: ReadonlyArray<readonly [RegExp, standIn: number]> = [
  [/(?!\p{Variation_Selector})\p{Nonspacing_Mark}/u, 0x301],
  [/(?!\p{Emoji_Modifier}|\p{Regional_Indicator})\p{Emoji_Presentation}/u, 0x1f600],
  [/[\p{Ideographic}\u2630-\u2637\u268a-\u268f\u2ffc-\u2fff\u31e4\u31e5\u31ef\u4dc0-\u4dff]/u, 0x4e00],
  [/[\u{1aff0}-\u{1b168}\u{1d300}-\u{1d376}]/u, 0x4e00],
]

/** No character outside this range has changed. */
const [firstNew, lastNew] = [0x897, 0x1ffff]

let standIns: Uint32Array | undefined

const standInFor = (codepoint: number): number => {
  if (codepoint < firstNew || codepoint > lastNew) return codepoint
  standIns ??= new Uint32Array(lastNew + 1)
  return (standIns[codepoint] ||= kinds.find(([kind]) => kind.test(String.fromCodePoint(codepoint)))?.[1] ?? codepoint)
}

const corrected = (provider: IUnicodeVersionProvider): IUnicodeVersionProvider => {
  let joined = 0
  return {
    version: provider.version,
    wcwidth: (codepoint) => provider.wcwidth(standInFor(codepoint)),
    charProperties: (codepoint, preceding) => {
      const properties = provider.charProperties(standInFor(codepoint), joined < longestCluster ? preceding : 0)
      joined = properties & JOINS ? joined + 1 : 0
      return properties
    },
  }
}

/**
 * Gives new characters their widths, and keeps endless combining marks from growing one cell without bound. Call it
 * before Unicode rules are loaded.
 */
export const correctCharacters = (terminal: Terminal): void => {
  const { unicode } = terminal
  const register = unicode.register.bind(unicode)
  unicode.register = (provider) => register(corrected(provider))
  Object.defineProperty(terminal, "unicode", { value: unicode })
}
