import { useId } from "preact/hooks";
import type { Question } from "../protocol/messages";

export interface Picked {
  labels: string[];
  other: string;
}

export const valuesOf = ({ labels, other }: Picked = { labels: [], other: "" }): string[] =>
  other.trim() ? [...labels, other.trim()] : labels;

interface Props {
  question: Question;
  picked: Picked | undefined;
  disabled: boolean;
  onChange(picked: Picked): void;
}

export function QuestionField({ question, picked = { labels: [], other: "" }, disabled, onChange }: Props) {
  const name = useId();
  const { multiple } = question;
  const toggle = (label: string, on: boolean) => {
    const rest = picked.labels.filter((other) => other !== label);
    onChange(multiple ? { ...picked, labels: on ? [...rest, label] : rest } : { labels: [label], other: "" });
  };
  return (
    <fieldset class="question" disabled={disabled}>
      <legend dir="auto">
        {question.header && <span class="tag">{question.header}</span>}
        {question.text}
      </legend>
      {question.choices.map(({ label, description }, i) => (
        <label key={i} class="choice">
          <input
            type={multiple ? "checkbox" : "radio"}
            name={name}
            checked={picked.labels.includes(label)}
            onChange={(event) => toggle(label, event.currentTarget.checked)}
          />
          <span dir="auto">
            {label}
            {description && <small>{description}</small>}
          </span>
        </label>
      ))}
      {!disabled && (
        <input
          class="field"
          dir="auto"
          aria-label={`Your own answer to: ${question.text}`}
          placeholder="Or write your own answer"
          value={picked.other}
          onInput={(event) => onChange({ labels: multiple ? picked.labels : [], other: event.currentTarget.value })}
        />
      )}
    </fieldset>
  );
}
