import type { Attachment } from "../../schema/types";

/** The formats that every vendor takes, by the start of their bytes in base64. */
const COMMON_FORMATS = new Map([
  ["image/png", /^iVBORw/],
  ["image/jpeg", /^\/9j\//],
  ["image/gif", /^R0lGOD/],
  ["image/webp", /^UklG.{7}XRUJQ/],
  ["application/pdf", /^JVBERi/],
]);

/** Vendors reject a type that the bytes contradict, and spellings such as `image/JPG`. */
export function mediaTypeOf(media: Attachment): string {
  if ("data" in media) {
    const start = media.data.slice(0, 16);
    for (const [type, magic] of COMMON_FORMATS) if (magic.test(start)) return type;
  }
  return media.mediaType.split(";")[0]!.trim().toLowerCase().replace("image/jpg", "image/jpeg");
}

export function isCommonMedia(media: Attachment): boolean {
  return COMMON_FORMATS.has(mediaTypeOf(media));
}

export function isImage(media: Attachment): boolean {
  return mediaTypeOf(media).startsWith("image/");
}

export function urlOf(media: Attachment): string {
  return "url" in media ? media.url : `data:${mediaTypeOf(media)};base64,${media.data}`;
}
