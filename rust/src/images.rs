//! Decodes PNG files, and finds a JPEG's orientation, for `src/engine/vision/`.
//!
//! An image's tokens are a hash of its pixels, so stored conversations depend on the exact pixels.
//! `decode_image.cpp` says why the other formats are not decoded here.

use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::jpeg::JpegDecoder;
use png::{ColorType, Decoder, DecodingError, Transformations};

/// Checksums are ignored, because hand-made PNGs often have wrong ones. The `image` crate cannot
/// ignore them, so this uses the `png` crate directly. Its default limit of 64 MiB bounds what it
/// allocates beside the pixels.
fn png_decoder(file: &[u8]) -> Decoder<Cursor<&[u8]>> {
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.ignore_checksums(true);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.set_transformations(Transformations::ALPHA | Transformations::STRIP_16);
    decoder
}

fn describe(error: DecodingError) -> String {
    error.to_string()
}

/// The width and the height, from the header alone.
pub fn png_size(file: &[u8]) -> Result<(u32, u32), String> {
    Ok(png_decoder(file)
        .read_header_info()
        .map_err(describe)?
        .size())
}

/// Fills `rgba` with four bytes for each pixel, top row first. Of a 16-bit sample it keeps the high
/// byte. Fails unless `rgba` has exactly the image's size.
pub fn decode_png(file: &[u8], rgba: &mut [u8]) -> Result<(), String> {
    let mut reader = png_decoder(file).read_info().map_err(describe)?;
    let frame = reader.next_frame(rgba).map_err(describe)?;
    let pixels = frame.width as usize * frame.height as usize;
    if rgba.len() != 4 * pixels {
        return Err("the first frame does not fill the image".into());
    }
    if frame.color_type == ColorType::GrayscaleAlpha {
        // Widen in place. Going backwards overwrites only pixels that are already widened.
        for at in (0..pixels).rev() {
            let (grey, alpha) = (rgba[2 * at], rgba[2 * at + 1]);
            rgba[4 * at..4 * at + 4].copy_from_slice(&[grey, grey, grey, alpha]);
        }
    }
    Ok(())
}

/// The EXIF orientation, from 1 to 8. It is 1, which means upright, if the file names none.
pub fn jpeg_orientation(file: &[u8]) -> Result<u8, String> {
    let found = JpegDecoder::new(Cursor::new(file)).and_then(|mut jpeg| jpeg.orientation());
    Ok(found.map_err(|error| error.to_string())?.to_exif())
}
