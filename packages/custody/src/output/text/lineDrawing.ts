// A terminal's two character sets. Programs such as `pstree` switch one to line drawing, where letters stand for lines.

/** Which of the two sets draw lines, and which of them is in use. */
export interface CharacterSets {
  readonly drawsLines: readonly [boolean, boolean]
  readonly inUse: 0 | 1
}

export const lettersOnly: CharacterSets = { drawsLines: [false, false], inUse: 0 }

export const drawsLines = (sets: CharacterSets): boolean => sets.drawsLines[sets.inUse]

/** The sets after a control character or an escape, if that is about them. */
export const setsAfter = (sets: CharacterSets, token: string): CharacterSets | undefined => {
  const [first, second] = sets.drawsLines
  if (token === "\x0e" || token === "\x0f") return { ...sets, inUse: token === "\x0e" ? 1 : 0 }
  if (token.startsWith("\x1b(")) return { ...sets, drawsLines: [token === "\x1b(0", second] }
  return token.startsWith("\x1b)") ? { ...sets, drawsLines: [first, token === "\x1b)0"] } : undefined
}

/** What the characters from the backtick to the tilde stand for. */
const lines = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·"

export const asLines = (text: string): string =>
  text.replace(/[`-~]/g, (letter) => lines.charAt(letter.charCodeAt(0) - 0x60))
