//! The macros of the crate `volley`, which exports and documents them.

mod data;
mod test;

use proc_macro::TokenStream;

#[proc_macro_derive(Data)]
pub fn derive_data(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(data::derive).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse(item).and_then(|function| test::expand(arguments.into(), function));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}
