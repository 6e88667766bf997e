//! The named datatypes of the standard.

/// How an element's bits are to be read. Types of one representation share their kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    I128,
    F16,
    F32,
    F64,
    F128,
    LongDouble,
    ComplexF16,
    ComplexF32,
    ComplexF64,
    ComplexF128,
    ComplexLongDouble,
    PairI16I32,
    PairI32I32,
    PairI64I32,
    PairF32I32,
    PairF64I32,
    PairLongDoubleI32,
    PairF32F32,
    PairF64F64,
}

impl Representation {
    /// C's plain `char`, whose sign depends on the platform.
    const CHAR: Self = if std::ffi::c_char::MIN == 0 { Self::U8 } else { Self::I8 };
    pub const COUNT: usize = Self::PairF64F64 as usize + 1;

    const fn size(self) -> usize {
        use Representation::*;
        match self {
            I8 | U8 => 1,
            I16 | U16 | F16 => 2,
            I32 | U32 | F32 | ComplexF16 => 4,
            PairI16I32 => 6,
            I64 | U64 | F64 | ComplexF32 | PairI32I32 | PairF32I32 | PairF32F32 => 8,
            PairI64I32 | PairF64I32 => 12,
            I128 | F128 | LongDouble | ComplexF64 | PairF64F64 => 16,
            PairLongDoubleI32 => 20,
            ComplexF128 | ComplexLongDouble => 32,
        }
    }
}

/// The standard's groups of types, which decide the reductions that a type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    CInteger,
    /// Fortran's integers, and the multi-language types, which allow the same operations.
    FortranInteger,
    Real,
    Complex,
    Logical,
    Byte,
    Pair,
    /// Text and packed data.
    Opaque,
}

macro_rules! predefined {
    ($($variant:ident $name:literal $representation:ident $family:ident,)*) => {
        /// A named datatype. Its number is its place in [`Predefined::ALL`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every named datatype, in the order of their numbers.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The name in C, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bytes of data in one element, without padding.
            #[inline]
            pub const fn size(self) -> usize {
                const SIZES: &[u8; Predefined::ALL.len()] = &[$(Representation::$representation.size() as u8),*];
                SIZES[self as usize] as usize
            }

            #[inline]
            pub const fn representation(self) -> Representation {
                match self { $(Self::$variant => Representation::$representation,)* }
            }

            #[inline]
            pub(crate) const fn family(self) -> Family {
                match self { $(Self::$variant => Family::$family,)* }
            }
        }
    };
}

predefined! {
    Aint "MPI_AINT" I64 FortranInteger,
    Count "MPI_COUNT" I64 FortranInteger,
    Offset "MPI_OFFSET" I64 FortranInteger,
    Packed "MPI_PACKED" U8 Opaque,
    Byte "MPI_BYTE" U8 Byte,
    Char "MPI_CHAR" CHAR CInteger,
    SignedChar "MPI_SIGNED_CHAR" I8 CInteger,
    UnsignedChar "MPI_UNSIGNED_CHAR" U8 CInteger,
    Wchar "MPI_WCHAR" U32 Opaque,
    Short "MPI_SHORT" I16 CInteger,
    UnsignedShort "MPI_UNSIGNED_SHORT" U16 CInteger,
    Int "MPI_INT" I32 CInteger,
    Unsigned "MPI_UNSIGNED" U32 CInteger,
    Long "MPI_LONG" I64 CInteger,
    UnsignedLong "MPI_UNSIGNED_LONG" U64 CInteger,
    LongLong "MPI_LONG_LONG" I64 CInteger,
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" U64 CInteger,
    Int8 "MPI_INT8_T" I8 CInteger,
    Uint8 "MPI_UINT8_T" U8 CInteger,
    Int16 "MPI_INT16_T" I16 CInteger,
    Uint16 "MPI_UINT16_T" U16 CInteger,
    Int32 "MPI_INT32_T" I32 CInteger,
    Uint32 "MPI_UINT32_T" U32 CInteger,
    Int64 "MPI_INT64_T" I64 CInteger,
    Uint64 "MPI_UINT64_T" U64 CInteger,
    Float "MPI_FLOAT" F32 Real,
    Double "MPI_DOUBLE" F64 Real,
    LongDouble "MPI_LONG_DOUBLE" LongDouble Real,
    CBool "MPI_C_BOOL" U8 Logical,
    CFloatComplex "MPI_C_FLOAT_COMPLEX" ComplexF32 Complex,
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" ComplexF64 Complex,
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" ComplexLongDouble Complex,
    CxxBool "MPI_CXX_BOOL" U8 Logical,
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" ComplexF32 Complex,
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" ComplexF64 Complex,
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" ComplexLongDouble Complex,
    Character "MPI_CHARACTER" U8 Opaque,
    Logical "MPI_LOGICAL" I32 Logical,
    Integer "MPI_INTEGER" I32 FortranInteger,
    Real "MPI_REAL" F32 Real,
    DoublePrecision "MPI_DOUBLE_PRECISION" F64 Real,
    Complex "MPI_COMPLEX" ComplexF32 Complex,
    DoubleComplex "MPI_DOUBLE_COMPLEX" ComplexF64 Complex,
    Logical1 "MPI_LOGICAL1" I8 Logical,
    Logical2 "MPI_LOGICAL2" I16 Logical,
    Logical4 "MPI_LOGICAL4" I32 Logical,
    Logical8 "MPI_LOGICAL8" I64 Logical,
    Logical16 "MPI_LOGICAL16" I128 Logical,
    Integer1 "MPI_INTEGER1" I8 FortranInteger,
    Integer2 "MPI_INTEGER2" I16 FortranInteger,
    Integer4 "MPI_INTEGER4" I32 FortranInteger,
    Integer8 "MPI_INTEGER8" I64 FortranInteger,
    Integer16 "MPI_INTEGER16" I128 FortranInteger,
    Real2 "MPI_REAL2" F16 Real,
    Real4 "MPI_REAL4" F32 Real,
    Real8 "MPI_REAL8" F64 Real,
    Real16 "MPI_REAL16" F128 Real,
    Complex4 "MPI_COMPLEX4" ComplexF16 Complex,
    Complex8 "MPI_COMPLEX8" ComplexF32 Complex,
    Complex16 "MPI_COMPLEX16" ComplexF64 Complex,
    Complex32 "MPI_COMPLEX32" ComplexF128 Complex,
    FloatInt "MPI_FLOAT_INT" PairF32I32 Pair,
    DoubleInt "MPI_DOUBLE_INT" PairF64I32 Pair,
    LongInt "MPI_LONG_INT" PairI64I32 Pair,
    TwoInt "MPI_2INT" PairI32I32 Pair,
    ShortInt "MPI_SHORT_INT" PairI16I32 Pair,
    LongDoubleInt "MPI_LONG_DOUBLE_INT" PairLongDoubleI32 Pair,
    TwoReal "MPI_2REAL" PairF32F32 Pair,
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" PairF64F64 Pair,
    TwoInteger "MPI_2INTEGER" PairI32I32 Pair,
}

impl Predefined {
    /// The type whose number is `number`.
    #[inline]
    pub fn from_number(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    /// Whether an array of this type has no gaps. Only the pair types with padding have any.
    #[inline]
    pub const fn is_contiguous(self) -> bool {
        !matches!(self, Self::DoubleInt | Self::LongInt | Self::ShortInt | Self::LongDoubleInt)
    }

    /// The distance between neighbours in an array.
    #[inline]
    pub const fn extent(self) -> usize {
        if self.is_contiguous() { self.size() } else { self.size().next_power_of_two() }
    }

    /// The alignment that a C compiler gives this type.
    pub const fn alignment(self) -> usize {
        match self.family() {
            Family::Complex | Family::Pair => self.extent() / 2,
            _ => self.size(),
        }
    }

    /// The types of the value and the index, if this is one of the pair types of `MPI_MINLOC` and `MPI_MAXLOC`.
    pub const fn pair(self) -> Option<(Self, Self)> {
        use Predefined::*;
        Some(match self {
            FloatInt => (Float, Int),
            DoubleInt => (Double, Int),
            LongInt => (Long, Int),
            TwoInt => (Int, Int),
            ShortInt => (Short, Int),
            LongDoubleInt => (LongDouble, Int),
            TwoReal => (Real, Real),
            TwoDoublePrecision => (DoublePrecision, DoublePrecision),
            TwoInteger => (Integer, Integer),
            _ => return None,
        })
    }
}

impl std::fmt::Display for Predefined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}
