// A process on Windows gets one line of text, and takes it apart by its own rules. These are the three sets of rules.
// `cross-spawn` and execa quote only within their own spawn, which cannot start a process inside a job object, and
// neither quotes for MSYS.

/** Backslashes are special only before a quote, and the closing quote counts. */
const guardBackslashes = (word: string): string =>
  word.replace(/\\+/g, (run, at: number) => ((word[at + run.length] ?? '"') === '"' ? run + run : run))

/** For a program that uses Microsoft's C runtime, as nearly all do. */
export const forProgram = (word: string): string =>
  /^[^\s"]+$/.test(word) ? word : `"${guardBackslashes(word).replaceAll('"', '\\"')}"`

/**
 * For a batch file that passes its arguments on to such a program. `cmd.exe` reads them first, and knows no backslash,
 * so a quote is doubled instead. The word must hold no line break and no `%`, which no quotes protect.
 */
export const forBatch = (word: string): string =>
  /^[\w#$*+./:?@-]+$/.test(word) ? word : `"${guardBackslashes(word).replaceAll('"', '""')}"`

/**
 * For a program of MSYS or Cygwin, such as Git's bash. Their runtime expands patterns and `@file` outside quotes, and
 * knows single quotes too. Unless it is told not to glob, it also reads backslashes, except in a word that begins with
 * a drive, which the empty quotes in front prevent.
 */
export const forMsys = (word: string, globs: boolean): string =>
  `''"${(globs ? word.replaceAll("\\", "\\\\") : word).replaceAll('"', `"'"'"`)}"`

/** The words of a command line, as Microsoft's C runtime would find them. */
export const wordsOf = (line: string): ReadonlyArray<string> => {
  const words: Array<string> = []
  let word: string | undefined
  let quoted = false
  for (const [token, run, quotes] of line.matchAll(/(\\*)("+)|\\+|[^]/g)) {
    if (run !== undefined && quotes !== undefined) {
      const escaped = run.length % 2
      word = (word ?? "") + "\\".repeat(run.length >> 1) + '"'.repeat(escaped)
      for (let at = escaped; at < quotes.length; at++) {
        if (quoted && at + 1 < quotes.length) word += quotes[at++]
        else quoted = !quoted
      }
    } else if (quoted || !/[ \t]/.test(token)) word = (word ?? "") + token
    else if (word !== undefined) {
      words.push(word)
      word = undefined
    }
  }
  return word === undefined ? words : [...words, word]
}
