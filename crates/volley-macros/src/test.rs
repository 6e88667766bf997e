//! `#[volley::test]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, ItemFn, Result, parse_quote};

pub fn expand(arguments: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let mut ranks: Expr = parse_quote!(2);
    let options = syn::meta::parser(|option| {
        if !option.path.is_ident("ranks") {
            return Err(option.error("expected `ranks = 4` or `ranks = [1, 2, 5]`"));
        }
        ranks = option.value()?.parse()?;
        Ok(())
    });
    options.parse2(arguments)?;
    match &ranks {
        Expr::Array(list) if list.elems.is_empty() => {
            return Err(Error::new_spanned(list, "the test would never run; expected at least one number of ranks"));
        }
        Expr::Array(_) => {}
        _ => ranks = parse_quote!([#ranks]),
    }
    if function.sig.inputs.len() != 1 || function.sig.asyncness.is_some() {
        return Err(Error::new_spanned(
            &function.sig,
            "expected `fn name(world: &mut Comm)`, which may give a `Result`",
        ));
    }
    let (attributes, name) = (std::mem::take(&mut function.attrs), &function.sig.ident);
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #[used]
            #[unsafe(link_section = ".init_array")]
            static BEFORE_MAIN: extern "C" fn() = ::volley::__private::launch_if_asked;

            #function
            let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            ::volley::__private::run_test(path, &#ranks, #name)
        }
    })
}
