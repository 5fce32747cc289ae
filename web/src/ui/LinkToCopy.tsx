import { QrCode } from "./QrCode";

/** A link as a code to scan and as text to select. */
export function LinkToCopy({ url, label }: { url: string; label: string }) {
  return (
    <>
      <QrCode text={url} label={`${label} as a QR code`} />
      <input class="field" readOnly aria-label={label} value={url} onFocus={(event) => event.currentTarget.select()} />
    </>
  );
}
