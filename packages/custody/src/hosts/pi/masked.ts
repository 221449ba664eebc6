import type { Library, Ui } from "./host.ts"

/** Asks the person for a line, and draws a star for each character. It gives `undefined` if they press Escape. */
export const askMasked = (ui: Ui, { Input, Text }: Library, title: string): Promise<string | undefined> =>
  ui.custom<string | undefined>((_tui, _theme, _keys, done) => {
    // The editor takes the keys and any paste, but is never drawn.
    const editor = new Input()
    editor.onSubmit = done
    editor.onEscape = () => done(undefined)
    return {
      handleInput: (data) => editor.handleInput(data),
      invalidate: () => {},
      render: (width) => {
        const stars = "*".repeat(editor.getValue().length)
        return new Text(`${title}\nYour answer (Enter sends it, Escape cancels): ${stars}`, 1, 1).render(width)
      },
    }
  })
