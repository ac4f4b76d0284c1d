//! The headers of SPHERE, WAV, Opus and MP4, and the way to a segment's frames.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    wds_fuzz::decode(
        input,
        &["x:audio(channels=all)", "x:audio(start=0.01, length=50, crop=random)"],
    );
    let _ = [true, false]
        .map(|is_whole| std::panic::catch_unwind(|| wds_media::seconds(input, is_whole)));
});
