// Tells the emulator how wide each character is, and which characters share a cell.
import type { IUnicodeVersionProvider } from "@xterm/headless"
import { isWide } from "../text/columns.ts"

/** How many characters can join one cell. No real character needs as many, not even a family emoji. */
const longestCluster = 32

const ZERO_WIDTH_JOINER = 0x200d
const EMOJI_PRESENTATION = 0xfe0f

/** The bits of a character's traits. */
const KNOWN = 1
const WIDE = 2
/** It joins any character before it: a mark, a format character, a skin tone, or a vowel or final of Hangul. */
const COMBINES = 4
/** It joins a zero-width joiner before it. */
const PICTOGRAPH = 8
/** Two of these make a flag. */
const REGIONAL = 16

const combining = /(?!\xad)[\p{M}\p{Cf}\p{Emoji_Modifier}\u0e33\u0eb3\u1160-\u11ff\ud7b0-\ud7ff\uff9e\uff9f]/u

let traits: Uint8Array | undefined

const lookUp = (character: string): number =>
  KNOWN |
  (isWide(character) ? WIDE : 0) |
  (combining.test(character) ? COMBINES : 0) |
  (/\p{Extended_Pictographic}/u.test(character) ? PICTOGRAPH : 0) |
  (/\p{Regional_Indicator}/u.test(character) ? REGIONAL : 0)

const traitsOf = (codepoint: number): number =>
  ((traits ??= new Uint8Array(0x110000))[codepoint] ||= lookUp(String.fromCodePoint(codepoint)))

/**
 * The emulator keeps one number for the last cell. Its lowest bit says that the character has joined that cell, and the
 * next two give the cell's width. The other bits are ours: eight for the traits that may join next, and then a count.
 */
const pack = (joins: boolean, width: number, accepts: number, joined: number): number =>
  (joins ? 1 : 0) | (width << 1) | (accepts << 3) | (joined << 11)

const narrowCell = pack(false, 1, COMBINES, 0)

/** These rules follow the runtime's version of Unicode, as the text renderer does. */
export const unicodeRules: IUnicodeVersionProvider = {
  version: "runtime",
  wcwidth: (codepoint) => (traitsOf(codepoint) & COMBINES ? 0 : traitsOf(codepoint) & WIDE ? 2 : 1),
  charProperties: (codepoint, preceding) => {
    if (codepoint < 0x80) return narrowCell
    const own = traitsOf(codepoint)
    const joined = preceding >> 11
    if ((own & (preceding >> 3)) === 0 || joined >= longestCluster) {
      return pack(false, own & WIDE ? 2 : 1, COMBINES | (own & REGIONAL), 0)
    }
    const width = own & (WIDE | REGIONAL) || codepoint === EMOJI_PRESENTATION ? 2 : (preceding >> 1) & 3
    return pack(true, width, COMBINES | (codepoint === ZERO_WIDTH_JOINER ? PICTOGRAPH : 0), joined + 1)
  },
}
