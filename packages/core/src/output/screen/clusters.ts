import type { IUnicodeVersionProvider, Terminal } from "@xterm/headless"

/** Longer than any real character, such as a family emoji. */
const longestCluster = 32
/** The bit of a character's properties which says that it joins the cell before it. */
const JOINS = 1

const bounded = (provider: IUnicodeVersionProvider): IUnicodeVersionProvider => {
  let joined = 0
  return {
    version: provider.version,
    wcwidth: (codepoint) => provider.wcwidth(codepoint),
    charProperties: (codepoint, preceding) => {
      const properties = provider.charProperties(codepoint, joined < longestCluster ? preceding : 0)
      joined = properties & JOINS ? joined + 1 : 0
      return properties
    },
  }
}

/** Keeps endless combining marks from growing one cell without bound. Call it before Unicode rules are loaded. */
export const boundClusters = (terminal: Terminal): void => {
  const { unicode } = terminal
  const register = unicode.register.bind(unicode)
  unicode.register = (provider) => register(bounded(provider))
  Object.defineProperty(terminal, "unicode", { value: unicode })
}
